//! Black-box tests of the tierlog binary.
