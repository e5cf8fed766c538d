//! Why a request, or one item of it, is not carried out.

use tierlog_access::Rejection;
use tierlog_protocol::ErrorCode;
use tierlog_storage::{AppendError, Fault, ReadError, SequenceError};

/// An error code for the client, and a sentence for the person behind it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .message.clone().unwrap_or_else(|| .code.to_string()))]
pub struct Refusal {
    pub code: ErrorCode,
    pub message: Option<String>,
}

impl Refusal {
    /// Keeps a message that quotes a client's text within what a response can carry.
    const MAX_MESSAGE_BYTES: usize = 1024;

    pub fn new(code: ErrorCode, message: impl ToString) -> Self {
        let mut message = message.to_string();
        message.truncate(message.floor_char_boundary(Self::MAX_MESSAGE_BYTES));
        Self { code, message: Some(message) }
    }

    /// For a client that asked one coordinator, which in turn could not reach another.
    pub fn about_coordinator(self) -> Self {
        match self.code {
            ErrorCode::BrokerNotAvailable | ErrorCode::NotCoordinator => {
                Self { code: ErrorCode::CoordinatorNotAvailable, ..self }
            }
            _ => self,
        }
    }
}

impl From<ErrorCode> for Refusal {
    fn from(code: ErrorCode) -> Self {
        Self { code, message: None }
    }
}

impl From<Rejection> for Refusal {
    fn from(Rejection { code, reason }: Rejection) -> Self {
        Self::new(code, reason)
    }
}

impl From<tierlog_coordinator::Rejection> for Refusal {
    fn from(rejection: tierlog_coordinator::Rejection) -> Self {
        rejection.reason.map_or(rejection.code.into(), |it| Self::new(rejection.code, it))
    }
}

/// Both codes make a client refresh its metadata and retry. The details go to the operator's log.
impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Closed | Fault::Deposed | Fault::NotLeader => {
                ErrorCode::NotLeaderOrFollower.into()
            }
            Fault::Full => Self::new(
                ErrorCode::KafkaStorageError,
                "The broker's disk budget is spent, or its disk is full.",
            ),
            Fault::Bucket { .. } => {
                Self::new(ErrorCode::KafkaStorageError, "The bucket is not available.")
            }
            Fault::Disk(error) => {
                Self::new(ErrorCode::KafkaStorageError, format!("Disk error: {}.", error.kind()))
            }
            Fault::Damaged { .. } | Fault::TooNew { .. } => Self::new(
                ErrorCode::KafkaStorageError,
                "Stored data is unreadable; see the broker's log.",
            ),
        }
    }
}

impl From<ReadError> for Refusal {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::OutOfRange { .. } => Self::new(ErrorCode::OffsetOutOfRange, error),
            ReadError::Fault(fault) => fault.into(),
        }
    }
}

impl From<AppendError> for Refusal {
    fn from(error: AppendError) -> Self {
        match error {
            AppendError::Sequence(SequenceError::StaleEpoch { .. }) => {
                Self::new(ErrorCode::InvalidProducerEpoch, error)
            }
            AppendError::Sequence(SequenceError::OutOfOrder { .. }) => {
                Self::new(ErrorCode::OutOfOrderSequenceNumber, error)
            }
            AppendError::Sequence(
                SequenceError::TransactionOpen | SequenceError::TransactionEnded,
            ) => Self::new(ErrorCode::InvalidTxnState, error),
            AppendError::Sequence(SequenceError::StaleCoordinator { .. }) => {
                Self::new(ErrorCode::TransactionCoordinatorFenced, error)
            }
            AppendError::Fault(fault) => fault.into(),
        }
    }
}
