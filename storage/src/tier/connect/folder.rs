//! A folder as an object store. It often shares the broker's disk, so large objects come and go a
//! little at a time. All else is left to the library.

use std::io::{self, ErrorKind, Write};
use std::path::{Path as FilePath, PathBuf};
use std::sync::Arc;
use std::{fmt, fs};

use async_trait::async_trait;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, ObjectStoreExt, PutMode, PutMultipartOptions, PutOptions, PutPayload, PutResult,
    Result,
};
use tokio::task::spawn_blocking;

use crate::disk::removal::{self, Doomed};
use crate::disk::trickle::{self, STEP_BYTES};

#[derive(Clone, Debug)]
pub struct Folder(Arc<LocalFileSystem>);

impl Folder {
    pub fn open(root: &FilePath) -> Result<Self> {
        let files = LocalFileSystem::new_with_prefix(root)?;
        Ok(Self(Arc::new(files.with_fsync(true).with_automatic_cleanup(true))))
    }

    async fn remove(self, key: Path) -> Result<Path> {
        let path = self.0.path_to_filesystem(&key)?;
        let doomed = spawn_blocking(move || Doomed::open(&path)).await?;
        self.0.delete(&key).await?;
        if let Some(doomed) = doomed {
            spawn_blocking(move || doomed.shrink()).await?;
        }
        Ok(key)
    }
}

impl fmt::Display for Folder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[async_trait]
impl ObjectStore for Folder {
    async fn put_opts(&self, key: &Path, body: PutPayload, how: PutOptions) -> Result<PutResult> {
        let is_plain = how.mode == PutMode::Create && how.attributes.is_empty();
        if !is_plain || body.content_length() <= STEP_BYTES {
            return self.0.put_opts(key, body, how).await;
        }
        let (path, depth) = (self.0.path_to_filesystem(key)?, key.parts().count());
        match spawn_blocking(move || create(&path, depth, &body)).await? {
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
        self.0.get_opts(key, how).await
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.0.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.0.list_with_delimiter(prefix).await
    }

    async fn put_multipart_opts(
        &self,
        key: &Path,
        how: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.0.put_multipart_opts(key, how).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, how: CopyOptions) -> Result<()> {
        self.0.copy_opts(from, to, how).await
    }
}

/// Makes a new file appear whole and durable, `depth` names beneath the bucket's own folder.
fn create(path: &FilePath, depth: usize, body: &PutPayload) -> io::Result<()> {
    let (draft, mut file) = new_draft(path)?;
    let mut steps = body.iter().flat_map(|part| part.chunks(STEP_BYTES));
    let published = steps
        .try_for_each(|step| file.write_all(step).and_then(|()| trickle::write_out(&file)))
        .and_then(|()| file.sync_all())
        .and_then(|()| fs::hard_link(&draft, path));
    drop(file);
    // A draft that stays goes with the next sweep.
    removal::remove(&draft).ok();
    published?;
    path.ancestors().skip(1).take(depth).try_for_each(|dir| fs::File::open(dir)?.sync_all())
}

/// `<name>#<number>`, like the library's own drafts, which its listings leave out.
fn new_draft(path: &FilePath) -> io::Result<(PathBuf, fs::File)> {
    let mut number = 1_u64;
    loop {
        let mut draft = path.as_os_str().to_owned();
        draft.push(format!("#{number}"));
        match (fs::File::create_new(&draft), path.parent()) {
            (Err(error), _) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            (Err(error), Some(dir)) if error.kind() == ErrorKind::NotFound => {
                // A file in the way must not pass for the object itself.
                fs::create_dir_all(dir).map_err(io::Error::other)?;
            }
            (file, _) => return Ok((draft.into(), file?)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_large_object_is_created_once_and_leaves_nothing_behind() {
        let root = tempfile::tempdir().unwrap();
        let (folder, key) = (Folder::open(root.path()).unwrap(), Path::from("a/b/c"));
        let parts = [vec![1; 2 * STEP_BYTES + 1], vec![2; 9]].map(bytes::Bytes::from);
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
