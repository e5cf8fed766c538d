//! The transaction coordinator, on `__transaction_state`.

use std::sync::Arc;

use tierlog_coordinator::transactions::{TransactionConfig, Transactions};
use tierlog_settings::Settings;
use tierlog_storage::Storage;

use super::{Context, Coordinator};
use crate::internal::TRANSACTION_STATE;
use crate::metadata::Metadata;
use crate::partitions::Catalog;

/// Some applications take a new id for every transaction, and each is kept for a week.
const MAX_IDS_PER_PARTITION: usize = 1_000_000;

/// Starts to load the transactional ids that this broker leads, on the current runtime.
pub fn start(
    settings: &Settings,
    storage: Arc<Storage>,
    metadata: &Metadata,
    catalog: &Catalog,
) -> Coordinator<Transactions> {
    let config = TransactionConfig {
        max_timeout: settings.transaction_max_timeout,
        id_expiration: settings.transactional_id_expiration,
        max_ids: MAX_IDS_PER_PARTITION,
    };
    let new_machine = Box::new(move || Transactions::new(config));
    let context = Context { storage, image: metadata.subscribe(), new_machine };
    let coordinator = Coordinator::new(TRANSACTION_STATE, context);
    coordinator.take_office(catalog);
    coordinator
}
