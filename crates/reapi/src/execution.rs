//! Runs an action, and follows it to its end.

use std::collections::BTreeMap;
use std::path::Path;
use std::pin::pin;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use bazel_remote_apis::build::bazel::remote::execution::v2;
use bazel_remote_apis::google::longrunning::operations_client::OperationsClient;
use bazel_remote_apis::google::longrunning::{CancelOperationRequest, operation};
use bazel_remote_apis::google::protobuf;
use futures_util::future::select;
use prost::Message;
use tonic::Code;
use v2::execution_client::ExecutionClient;

use crate::blob::{Blob, Digest};
use crate::client::{
    BACKOFF, Client, Connection, LONGEST_SILENCE, Patience, back_off, capabilities, reply,
};
use crate::download::Wanted;
use crate::error::Error;
use crate::tree::Tree;

/// The outputs are held in memory until all have been verified.
const LARGEST_RESULT: u64 = 2 << 30;

/// How often an action starts, if the server loses its files.
const ATTEMPTS: usize = 3;

const TIME_TO_CANCEL: Duration = Duration::from_secs(1);

/// A command, and all that it reads. It runs in the root of `inputs`.
#[derive(Debug, Clone, Default)]
pub struct Action {
    pub arguments: Vec<String>,
    /// All of its environment.
    pub variables: BTreeMap<String, String>,
    pub inputs: Tree,
    pub outputs: Vec<String>,
    /// The properties that its worker must have.
    pub platform: Vec<(String, String)>,
    pub time_limit: Duration,
    /// Keeps the server from answering with the result of an action that had another.
    pub salt: Vec<u8>,
}

#[derive(Debug)]
pub struct Finished {
    pub exit_code: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// One for each of the action's, in its order, or none if the command has failed.
    pub outputs: Vec<OutputFile>,
    pub worker: String,
    /// How long the command ran.
    pub duration: Duration,
    /// Whether the server remembered the result.
    pub is_cached: bool,
}

#[derive(Debug)]
pub struct OutputFile {
    pub contents: Vec<u8>,
    pub is_executable: bool,
}

impl Action {
    /// Its digest, and all that the server needs.
    #[expect(deprecated, reason = "a server of version 2.0 knows only the older fields")]
    pub(crate) fn encoded(&self) -> (v2::Digest, Vec<Blob>) {
        let (mut outputs, mut properties) = (self.outputs.clone(), self.platform.clone());
        outputs.sort();
        properties.sort();
        let properties =
            properties.into_iter().map(|(name, value)| v2::platform::Property { name, value });
        let platform = Some(v2::Platform { properties: properties.collect() });
        let variables = (self.variables.clone().into_iter())
            .map(|(name, value)| v2::command::EnvironmentVariable { name, value });
        let command = Blob::of_message(&v2::Command {
            arguments: self.arguments.clone(),
            environment_variables: variables.collect(),
            output_files: outputs.clone(),
            output_paths: outputs,
            platform: platform.clone(),
            ..Default::default()
        });
        let (mut blobs, seconds) = (Vec::new(), self.time_limit.as_secs_f64().ceil() as i64);
        let action = Blob::of_message(&v2::Action {
            command_digest: Some(command.digest.message()),
            input_root_digest: Some(self.inputs.collect(&mut blobs)),
            timeout: (seconds > 0).then_some(protobuf::Duration { seconds, nanos: 0 }),
            do_not_cache: false,
            salt: self.salt.clone(),
            platform,
        });
        let digest = action.digest.message();
        blobs.extend([command, action]);
        (digest, blobs)
    }
}

impl Client {
    /// Large uploads take turns by locking the file `turns`. If patience ends, the action is cancelled.
    pub fn execute(
        &self,
        action: &Action,
        turns: Option<&Path>,
        patience: Patience<'_>,
    ) -> Result<Finished, Error> {
        let operation = Operation::default();
        let result =
            self.block_on(patience, async |it| it.execute(action, turns, &operation).await);
        if let Some(name) = operation.replace(None) {
            let briefly =
                Patience { deadline: Instant::now() + TIME_TO_CANCEL, is_cancelled: &|| false };
            let cancelled = self.block_on(briefly, async |connection| {
                let mut operations = OperationsClient::new(connection.transport.clone());
                reply(operations.cancel_operation(CancelOperationRequest { name })).await
            });
            cancelled.inspect_err(|error| tracing::debug!(%error, "cannot cancel an action")).ok();
        }
        result
    }
}

/// Hundreds of drivers may wait at once, and the C library would keep each one's buffers.
fn release_memory() {
    // SAFETY: it only gives free pages back to the kernel.
    #[cfg(target_env = "gnu")]
    #[expect(unsafe_code, reason = "the standard library has no such call")]
    let _ = unsafe { libc::malloc_trim(0) };
}

/// The server's name for an action that has started and not ended.
#[derive(Default)]
struct Operation(Mutex<Option<String>>);

impl Operation {
    fn replace(&self, name: Option<String>) -> Option<String> {
        std::mem::replace(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), name)
    }

    fn name(&self) -> Option<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Connection {
    async fn execute(
        &self,
        action: &Action,
        turns: Option<&Path>,
        operation: &Operation,
    ) -> Result<Finished, Error> {
        if !self.executes {
            return Err(Error::Other("it is only a cache, and runs no jobs".into()));
        }
        let ((digest, blobs), mut attempt) = (action.encoded(), 0);
        loop {
            self.provide(&blobs, turns).await?;
            release_memory();
            let request = v2::ExecuteRequest {
                instance_name: self.instance.clone(),
                action_digest: Some(digest.clone()),
                // The result that the server remembers may be the one whose files are gone.
                skip_cache_lookup: attempt > 0,
                inline_stdout: true,
                inline_stderr: true,
                inline_output_files: action.outputs.clone(),
                ..Default::default()
            };
            attempt += 1;
            let finished =
                async { self.finish(action, self.follow(&request, operation).await?).await };
            match finished.await {
                Err(Error::Status(Code::FailedPrecondition | Code::NotFound, _))
                    if attempt < ATTEMPTS =>
                {
                    tracing::debug!("a blob has vanished");
                }
                result => return result,
            }
        }
    }

    /// Starts the action, and comes back to it whenever the stream breaks.
    async fn follow(
        &self,
        request: &v2::ExecuteRequest,
        operation: &Operation,
    ) -> Result<v2::ExecuteResponse, Error> {
        let mut backoff = BACKOFF.iter();
        loop {
            let (since, was_known) = (Instant::now(), operation.name().is_some());
            let (listening, silence) =
                (pin!(self.listen(request, operation)), pin!(self.fall_silent()));
            let error = match select(listening, silence).await.factor_first().0 {
                Ok(response) => return Ok(response),
                Err(error) => error,
            };
            // The server has forgotten the operation, perhaps in a restart.
            let is_forgotten = was_known && error.code() == Some(Code::NotFound);
            if is_forgotten {
                operation.replace(None);
            }
            // A proxy may end every stream after a while, however well the action is doing.
            if operation.name().is_some() && since.elapsed() > Duration::from_secs(5) {
                backoff = BACKOFF.iter();
            }
            match backoff.next().filter(|_| is_forgotten || error.is_transient()) {
                Some(&longest) => back_off(longest).await,
                None => return Err(error),
            }
        }
    }

    /// Ends when the server stops answering, as one does that is frozen. Its kernel keeps the connection alive.
    async fn fall_silent<T>(&self) -> Result<T, Error> {
        loop {
            tokio::time::sleep(LONGEST_SILENCE).await;
            if let Err(error) = capabilities(&self.transport, &self.instance).await
                && error.code() == Some(Code::DeadlineExceeded)
            {
                return Err(error);
            }
        }
    }

    async fn listen(
        &self,
        request: &v2::ExecuteRequest,
        operation: &Operation,
    ) -> Result<v2::ExecuteResponse, Error> {
        // It is the server that chooses how much of the outputs a result holds.
        let mut execution = ExecutionClient::new(self.transport.clone())
            .max_decoding_message_size(LARGEST_RESULT as usize);
        // A server need not say anything until the action has ended.
        let mut updates = match operation.name() {
            Some(name) => execution.wait_execution(v2::WaitExecutionRequest { name }).await?,
            None => execution.execute(request.clone()).await?,
        };
        while let Some(update) = updates.get_mut().message().await? {
            operation.replace(Some(update.name).filter(|name| !update.done && !name.is_empty()));
            let response = match update.result.filter(|_| update.done) {
                Some(operation::Result::Response(any)) => {
                    v2::ExecuteResponse::decode(&any.value[..])
                }
                Some(operation::Result::Error(status)) => {
                    Ok(v2::ExecuteResponse { status: Some(status), ..Default::default() })
                }
                None => continue,
            };
            let mut response =
                response.map_err(|_| Error::Other("it sent a malformed result".into()))?;
            return Error::check(response.status.take()).map(|()| response);
        }
        Err(Error::Status(Code::Unavailable, "it has ended the stream without a result".into()))
    }

    /// Only the outputs that the action has declared are fetched, whatever else the result names.
    async fn finish(
        &self,
        action: &Action,
        response: v2::ExecuteResponse,
    ) -> Result<Finished, Error> {
        let mut result = response.result.ok_or_else(|| Error::Other("it sent no result".into()))?;
        let stream = |digest: Option<v2::Digest>, raw: Vec<u8>| match digest {
            Some(digest) => Ok::<Wanted, Error>((Digest::from_message(Some(&digest))?, raw)),
            None => Ok((Digest::of(&raw), raw)),
        };
        let (mut wanted, mut modes) = (Vec::new(), Vec::new());
        for path in action.outputs.iter().filter(|_| result.exit_code == 0) {
            let file = result.output_files.iter_mut().find(|file| file.path == *path);
            let file = file.ok_or_else(|| Error::Other("its result lacks an output".into()))?;
            wanted.push((
                Digest::from_message(file.digest.as_ref())?,
                std::mem::take(&mut file.contents),
            ));
            modes.push(file.is_executable);
        }
        wanted.push(stream(result.stdout_digest, result.stdout_raw)?);
        wanted.push(stream(result.stderr_digest, result.stderr_raw)?);
        let mut contents = self.fetch(wanted, LARGEST_RESULT).await?;
        let [stderr, stdout] = [(); 2].map(|()| contents.pop().unwrap_or_default());

        let metadata = result.execution_metadata.unwrap_or_default();
        let [start, end] =
            [metadata.execution_start_timestamp, metadata.execution_completed_timestamp].map(
                |time| time.map_or(f64::NAN, |it| it.seconds as f64 + f64::from(it.nanos) / 1e9),
            );
        let outputs = contents.into_iter().zip(modes);
        Ok(Finished {
            exit_code: result.exit_code,
            stdout,
            stderr,
            outputs: outputs
                .map(|(contents, is_executable)| OutputFile { contents, is_executable })
                .collect(),
            worker: metadata.worker,
            duration: Duration::try_from_secs_f64(end - start).unwrap_or_default(),
            is_cached: response.cached_result,
        })
    }
}
