//! The coordinators' state machines, without I/O.
