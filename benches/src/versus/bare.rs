//! The machine's limit: the same bytes through loopback, with no protocol and no checks.
//!
//! Each connection has a thread at either end. Those in the broker's place count their CPU time.

use std::fs::File;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use memmap2::Mmap;
use tierlog_load::{Batch, Limit, Moved, join, thread_time};

use super::catalogue::{BATCHED, Kind};
use super::results::{Better, Figure};
use super::trial::Measured;

const CONNECTIONS: usize = BATCHED.connections;
const BUFFER_BYTES: usize = 1 << 20;
/// In batches: what a producer has in flight.
const SYNC_INTERVAL: usize = 5;

pub fn run(kind: Kind, folder: &Path, limit: Limit) -> Result<Vec<Figure>> {
    match kind {
        Kind::Produce(shape) => {
            let batch = shape.batch()?;
            let mut figures = socket_to_file(&batch, folder, limit, usize::MAX)?.by_record();
            let synced = socket_to_file(&batch, folder, limit, SYNC_INTERVAL * batch.size())?.moved;
            let rate = synced.per_second(synced.records);
            figures.push(Better::Neither.figure("records/s, synced every 5 batches", rate));
            Ok(figures)
        }
        Kind::Consume { .. } => Ok(map_to_socket(&BATCHED.batch()?, folder, limit)?.by_record()),
        _ => bail!("no bare copy matches this workload"),
    }
}

fn socket_to_file(
    batch: &Batch,
    folder: &Path,
    limit: Limit,
    sync_bytes: usize,
) -> Result<Measured> {
    let receive = |mut socket: TcpStream, mut file: &File| {
        let mut unsynced = 0;
        drain(&mut socket, |bytes| {
            file.write_all(bytes)?;
            unsynced += bytes.len();
            if unsynced >= sync_bytes {
                unsynced = 0;
                file.sync_data()?;
            }
            Ok(())
        })
    };
    let send = |mut socket: TcpStream| {
        let (start, bytes, mut sent) = (Instant::now(), batch.encoded(), 0);
        while sent < batches(batch, limit) && start.elapsed() < limit.duration {
            socket.write_all(&bytes)?;
            sent += 1;
        }
        Ok(sent * bytes.len() as u64)
    };
    copy(batch, &files(folder)?, receive, send)
}

fn map_to_socket(batch: &Batch, folder: &Path, limit: Limit) -> Result<Measured> {
    let files = files(folder)?;
    for mut file in &files {
        (0..batches(batch, limit)).try_for_each(|_| file.write_all(&batch.encoded()))?;
    }
    let send = |mut socket: TcpStream, file: &File| {
        // SAFETY: the file has no name, and nothing writes to it any more.
        #[expect(unsafe_code)]
        let map = unsafe { Mmap::map(file) }?;
        map.chunks(BUFFER_BYTES).try_for_each(|chunk| socket.write_all(chunk))?;
        Ok(map.len() as u64)
    };
    copy(batch, &files, send, |mut socket| drain(&mut socket, |_| Ok(())))
}

/// Both ends return the bytes that they moved.
fn copy(
    batch: &Batch,
    files: &[File],
    server: impl Fn(TcpStream, &File) -> Result<u64> + Sync,
    client: impl Fn(TcpStream) -> Result<u64> + Sync,
) -> Result<Measured> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let pair = |_| Ok((TcpStream::connect(listener.local_addr()?)?, listener.accept()?.0));
    let pairs = files.iter().map(pair).collect::<Result<Vec<_>>>()?;
    rustix::fs::sync();

    let (start, server, client) = (Instant::now(), &server, &client);
    let (mut bytes, mut cpu) = (0, [Duration::ZERO; 2]);
    thread::scope(|scope| {
        let spawn = |((near, far), file)| {
            let served = scope.spawn(move || Ok((server(far, file)?, thread_time())));
            (served, scope.spawn(move || Ok((client(near)?, thread_time()))))
        };
        for (served, asked) in pairs.into_iter().zip(files).map(spawn).collect::<Vec<_>>() {
            let (served, asked) = (join(served)?, join(asked)?);
            ensure!(served.0 == asked.0, "the ends of a copy moved different amounts");
            (bytes, cpu) = (bytes + served.0, [cpu[0] + served.1, cpu[1] + asked.1]);
        }
        Ok(())
    })?;
    let (operations, elapsed) = (bytes / batch.size() as u64, start.elapsed());
    let moved =
        Moved { operations, records: operations * u64::from(batch.records()), bytes, elapsed };
    Ok(Measured { moved, broker: cpu[0], client: cpu[1] })
}

fn drain(socket: &mut TcpStream, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<u64> {
    let (mut buffer, mut total) = (vec![0; BUFFER_BYTES], 0);
    while let bytes @ 1.. = socket.read(&mut buffer)? {
        take(&buffer[..bytes])?;
        total += bytes as u64;
    }
    Ok(total)
}

/// For each connection.
fn batches(batch: &Batch, limit: Limit) -> u64 {
    limit.bytes / (CONNECTIONS * batch.size()) as u64
}

fn files(folder: &Path) -> Result<Vec<File>> {
    (0..CONNECTIONS).map(|_| Ok(tempfile::tempfile_in(folder)?)).collect()
}
