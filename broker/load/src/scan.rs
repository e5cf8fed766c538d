//! Walks the frequent responses in place, without allocating.

use anyhow::{Context, Result, bail};
use bytes::Buf;
use kafka_protocol::protocol::Decodable;

use super::connection::{check, check_told, text};

/// A response of a flexible version, from its header's tagged fields on.
pub struct Scan<'a>(pub &'a [u8]);

impl<'a> Scan<'a> {
    pub fn decode<R: Decodable>(mut self, version: i16) -> Result<R> {
        self.tags()?;
        R::decode(&mut self.0, version)
    }

    /// How many batches an answer to Produce v9-12 acknowledges. A refusal of any is an error.
    pub fn acknowledged(self) -> Result<u64> {
        let mut batches = 0;
        self.partitions(0, |scan| {
            let (_partition, error_code) = (scan.i32()?, scan.i16()?);
            // The base offset, the time and the log's start.
            scan.take(24)?;
            for _record_error in 0..scan.length()? {
                let (_index, _message) = (scan.i32()?, scan.bytes()?);
                scan.tags()?;
            }
            let message = scan.bytes()?;
            if error_code != 0 {
                check_told(error_code, Some(&text(&String::from_utf8_lossy(message))))?;
            }
            batches += 1;
            Ok(())
        })?;
        Ok(batches)
    }

    /// Visits each partition and its records in an answer to Fetch v12.
    pub fn fetched(self, mut visit: impl FnMut(i32, &[u8]) -> Result<()>) -> Result<()> {
        let mut head = Scan(self.0);
        head.tags()?;
        head.i32()?;
        check(head.i16()?)?;
        // The throttle time, that error and the session come before the topics.
        self.partitions(10, |scan| {
            let partition = scan.i32()?;
            check(scan.i16()?)?;
            // The high watermark, the last stable offset and the log's start.
            scan.take(24)?;
            for _aborted in 0..scan.length()? {
                scan.take(16)?;
                scan.tags()?;
            }
            let _preferred_replica = scan.i32()?;
            visit(partition, scan.bytes()?)
        })
    }

    fn partitions(
        mut self,
        bytes_before: usize,
        mut visit: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.tags()?;
        self.take(bytes_before)?;
        for _topic in 0..self.length()? {
            let _name = self.bytes()?;
            for _partition in 0..self.length()? {
                visit(&mut self)?;
                self.tags()?;
            }
            self.tags()?;
        }
        Ok(())
    }

    pub fn i32(&mut self) -> Result<i32> {
        Ok(self.take(4)?.get_i32())
    }

    fn i16(&mut self) -> Result<i16> {
        Ok(self.take(2)?.get_i16())
    }

    fn take(&mut self, bytes: usize) -> Result<&'a [u8]> {
        self.0.split_off(..bytes).context("a response is cut short")
    }

    fn varint(&mut self) -> Result<usize> {
        let mut number = 0;
        for shift in [0, 7, 14, 21, 28] {
            let byte = self.take(1)?[0];
            number |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        bail!("a response holds an endless number")
    }

    /// Null counts as empty.
    fn length(&mut self) -> Result<usize> {
        Ok(self.varint()?.saturating_sub(1))
    }

    fn bytes(&mut self) -> Result<&'a [u8]> {
        self.length().and_then(|length| self.take(length))
    }

    fn tags(&mut self) -> Result<()> {
        for _ in 0..self.varint()? {
            let (_tag, size) = (self.varint()?, self.varint()?);
            self.take(size)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use kafka_protocol::messages::ProduceResponse;
    use kafka_protocol::messages::produce_response::*;
    use kafka_protocol::protocol::Encodable;

    use super::*;

    #[test]
    fn a_refusal_of_any_batch_or_a_cut_is_an_error() {
        let encode = |partitions| {
            let topic = TopicProduceResponse::default().with_partition_responses(partitions);
            let mut bytes = vec![0];
            ProduceResponse::default().with_responses(vec![topic]).encode(&mut bytes, 9).unwrap();
            bytes
        };
        let good = PartitionProduceResponse::default().with_unknown_tagged_field(7, "x".into());
        let bad = good.clone().with_error_code(87).with_error_message(Some("no key".into()));
        let bad = bad.with_record_errors(vec![Default::default()]);
        let count = |bytes: &[u8]| Scan(bytes).acknowledged().map_err(|it| it.to_string());

        assert_eq!(count(&encode(vec![good.clone(); 200])), Ok(200));
        assert_eq!(count(&encode(vec![good.clone(), bad])), Err("no key".into()));
        assert_eq!(count(&encode(vec![good])[..30]), Err("a response is cut short".into()));
    }
}
