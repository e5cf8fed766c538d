//! Producer ids, reserved in the store a block at a time so that none is ever issued twice.

use std::ops::Range;

use tierlog_protocol::batch::ProducerId;
use tokio::sync::Mutex;

use super::{Image, Metadata};
use crate::refusal::Refusal;

const BLOCK: i64 = 1000;

#[derive(Debug, Default)]
pub struct ProducerIds {
    reserved: Mutex<Range<i64>>,
}

impl ProducerIds {
    pub async fn issue(&self, metadata: &Metadata) -> Result<ProducerId, Refusal> {
        let reserve = |image: &Image| {
            let block = image.next_producer_id()..image.next_producer_id() + BLOCK;
            Ok((vec![image.write_next_producer_id(block.end)], block))
        };
        let mut reserved = self.reserved.lock().await;
        loop {
            match reserved.next() {
                Some(id) => return Ok(ProducerId(id)),
                None => *reserved = metadata.change(reserve).await?,
            }
        }
    }
}
