//! A folder as an object store. It often shares the broker's disk, so large objects come and go a
//! little at a time. All else is left to the library.

use std::io::{self, ErrorKind, Write};
use std::path::{Path as FilePath, PathBuf};
use std::sync::Arc;
use std::{fmt, fs};

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, ObjectStoreExt, PutMode, PutMultipartOptions, PutOptions, PutPayload, PutResult,
    Result,
};
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use crate::disk::STEP_BYTES;
use crate::disk::removal::{self, Doomed};

#[derive(Clone, Debug)]
pub struct Folder {
    files: Arc<LocalFileSystem>,
    /// Large PUTs take turns, a step each, and wait without holding a thread.
    turn: Arc<Mutex<()>>,
}

impl Folder {
    pub fn open(root: &FilePath) -> Result<Self> {
        let files = LocalFileSystem::new_with_prefix(root)?;
        let files = files.with_fsync(true).with_automatic_cleanup(true).into();
        Ok(Self { files, turn: Arc::default() })
    }

    /// Makes a new file appear whole and durable, `depth` names beneath the bucket's own folder.
    async fn create(&self, path: PathBuf, depth: usize, body: &PutPayload) -> io::Result<()> {
        let mut draft = spawn_blocking(move || Draft::new(path, depth)).await??;
        for step in steps(body) {
            let _turn = self.turn.lock().await;
            draft = spawn_blocking(move || draft.write(&step).map(|()| draft)).await??;
        }
        spawn_blocking(move || draft.publish()).await?
    }

    async fn remove(self, key: Path) -> Result<Path> {
        let path = self.files.path_to_filesystem(&key)?;
        let doomed = spawn_blocking(move || Doomed::open(&path)).await?;
        self.files.delete(&key).await?;
        if let Some(doomed) = doomed {
            spawn_blocking(move || doomed.shrink()).await?;
        }
        Ok(key)
    }
}

impl fmt::Display for Folder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.files.fmt(f)
    }
}

#[async_trait]
impl ObjectStore for Folder {
    async fn put_opts(&self, key: &Path, body: PutPayload, how: PutOptions) -> Result<PutResult> {
        let is_plain = how.mode == PutMode::Create && how.attributes.is_empty();
        if !is_plain || body.content_length() <= STEP_BYTES {
            return self.files.put_opts(key, body, how).await;
        }
        let (path, depth) = (self.files.path_to_filesystem(key)?, key.parts().count());
        match self.create(path, depth, &body).await {
            Ok(()) => Ok(PutResult { e_tag: None, version: None, extensions: Default::default() }),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                Err(Error::AlreadyExists { path: key.to_string(), source: error.into() })
            }
            Err(error) => Err(Error::Generic { store: "folder", source: error.into() }),
        }
    }

    fn delete_stream(
        &self,
        keys: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let folder = self.clone();
        keys.and_then(move |key| folder.clone().remove(key)).boxed()
    }

    async fn get_opts(&self, key: &Path, how: GetOptions) -> Result<GetResult> {
        self.files.get_opts(key, how).await
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.files.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.files.list_with_delimiter(prefix).await
    }

    async fn put_multipart_opts(
        &self,
        key: &Path,
        how: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.files.put_multipart_opts(key, how).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, how: CopyOptions) -> Result<()> {
        self.files.copy_opts(from, to, how).await
    }
}

/// The body in steps of [`STEP_BYTES`], whatever the sizes of its parts.
fn steps(body: &PutPayload) -> Vec<Vec<Bytes>> {
    let (mut steps, mut done) = (vec![vec![]; body.content_length().div_ceil(STEP_BYTES)], 0);
    for mut part in body.iter().cloned() {
        while !part.is_empty() {
            let piece = part.split_to(part.len().min(STEP_BYTES - done % STEP_BYTES));
            let step = &mut steps[done / STEP_BYTES];
            done += piece.len();
            step.push(piece);
        }
    }
    steps
}

/// A file `<name>#<number>`, like the library's own drafts, which its listings leave out.
struct Draft {
    file: fs::File,
    path: PathBuf,
    target: PathBuf,
}

impl Draft {
    fn new(target: PathBuf, depth: usize) -> io::Result<Self> {
        let mut number = 1_u64;
        loop {
            let mut path = target.as_os_str().to_owned();
            path.push(format!("#{number}"));
            match (fs::File::create_new(&path), target.parent()) {
                (Err(error), _) if error.kind() == ErrorKind::AlreadyExists => number += 1,
                (Err(error), Some(dir)) if error.kind() == ErrorKind::NotFound => {
                    // A file in the way must not pass for the object itself.
                    fs::create_dir_all(dir).map_err(io::Error::other)?;
                    dir.ancestors().take(depth).skip(1).try_for_each(sync_folder)?;
                }
                (file, _) => return Ok(Self { file: file?, path: path.into(), target }),
            }
        }
    }

    fn write(&mut self, pieces: &[Bytes]) -> io::Result<()> {
        pieces.iter().try_for_each(|piece| self.file.write_all(piece))?;
        self.file.sync_data()
    }

    fn publish(self) -> io::Result<()> {
        let linked = fs::hard_link(&self.path, &self.target);
        // A name that is taken may be from a try that failed at this very sync.
        self.target.parent().map_or(Ok(()), sync_folder).and(linked)
    }
}

impl Drop for Draft {
    /// One that stays goes with the next sweep.
    fn drop(&mut self) {
        removal::remove(&self.path).ok();
    }
}

fn sync_folder(path: &FilePath) -> io::Result<()> {
    fs::File::open(path)?.sync_all()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_parts_share_a_step() {
        let body = PutPayload::from_iter((0..600).map(|it| Bytes::from(vec![it as u8; 1000])));
        let steps = Vec::from_iter(steps(&body).iter().map(|step| step.concat()));
        assert_eq!(Vec::from_iter(Bytes::from(body).chunks(STEP_BYTES)), steps);
    }

    #[tokio::test]
    async fn a_large_object_is_created_once_and_leaves_nothing_behind() {
        let root = tempfile::tempdir().unwrap();
        let (folder, key) = (Folder::open(root.path()).unwrap(), Path::from("a/b/c"));
        let parts = [vec![1; 2 * STEP_BYTES + 1], vec![2; 9]].map(Bytes::from);
        let put = |body| folder.put_opts(&key, body, PutMode::Create.into());
        let names = |dir| fs::read_dir(root.path().join(dir)).unwrap().count();

        put(parts.iter().cloned().collect()).await.unwrap();
        let again = put(vec![3; 2 * STEP_BYTES].into()).await;
        assert!(matches!(again, Err(Error::AlreadyExists { .. })), "{again:?}");
        assert_eq!(folder.get(&key).await.unwrap().bytes().await.unwrap(), parts.concat());
        assert_eq!(names("a/b"), 1);

        let outside = fs::File::open(root.path().join("a/b/c")).unwrap();
        folder.delete(&key).await.unwrap();
        assert_eq!((names(""), outside.metadata().unwrap().len()), (0, 0));
    }
}
