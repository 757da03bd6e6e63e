//! Posts batches.

use std::error::Error;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use hyper::{HeaderMap, StatusCode, Uri};
use jiff::Timestamp;
use tokio::runtime::{Builder, Handle, Runtime};
use weir_flow::internal::{Answer, Batch};
use weir_policy::internal::HttpPlan;

use super::body::{self, BodyError};
use super::host::{self, Host};
use super::transport::Transport;
use super::{request, response};
use crate::https::root_cause;

/// Allowed in an answer beyond twice the request, which leaves room for an app that echoes.
const ANSWER_ALLOWANCE: usize = 1 << 20;

/// The thread that encodes and posts batches. That is a third of the work, and needs no engine.
pub(crate) fn posting_runtime() -> &'static Handle {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        let mut builder = Builder::new_multi_thread();
        builder
            .worker_threads(1)
            .thread_name("weir-post")
            .enable_all();
        builder.build().expect("to start a thread")
    });
    RUNTIME.handle()
}

pub(crate) struct App {
    transport: Transport,
}

impl App {
    pub(crate) fn new() -> Self {
        Self {
            transport: Transport::new(),
        }
    }

    /// Delivers a batch, and resolves to the answer, or to none if that will go to `ack_url`.
    /// It has no timeout of its own: the engine abandons it at its deadline.
    pub(crate) fn deliver(
        &self,
        plan: &HttpPlan,
        topic: &str,
        batch: Arc<Batch>,
        deadline: Timestamp,
        ack_url: Option<String>,
        headers: HeaderMap,
    ) -> impl Future<Output = Option<Answer>> + use<> {
        let url = format!("http://127.0.0.1:{}{}", plan.port, plan.path);
        let topic = topic.to_owned();
        let dead_letter_on = plan.dead_letter_on.clone();
        let (port, encoding) = (plan.port.get(), plan.encoding);
        let transport = self.transport.clone();
        async move {
            let url = match Uri::try_from(&url) {
                Ok(url) => url,
                Err(error) => return Some(Answer::Absent(format!("{url:?} is no URL: {error}"))),
            };
            let encode = || request::encode(&batch, &topic, deadline, ack_url.as_deref(), encoding);
            let json = encode();
            let max_bytes = 2 * json.len() + ANSWER_ALLOWANCE;
            // A batch that has been acknowledged meanwhile must not come again behind its successors.
            let encode_again = ack_url.is_none().then_some(encode);
            let (head, body) = match transport.post(&url, headers, json, encode_again).await {
                Ok(response) => response,
                Err(error) if error.is_connect() => return Some(absent(&url, &error)),
                Err(error) => return Some(broken(&error)),
            };
            let body = body::read(&head, body, max_bytes, deadline).await;
            if head.status == StatusCode::ACCEPTED && ack_url.is_some() {
                return None;
            }
            let body = match body {
                Ok(body) => body,
                Err(error) if head.status.is_success() => return Some(unreadable(&error)),
                // The status alone says what went wrong.
                Err(_) => Bytes::new(),
            };
            if host::may_be_refusal(head.status, &body) {
                match host::check(&transport, port, deadline).await {
                    Host::Allowed => {}
                    Host::Refused(reason) => return Some(Answer::Absent(reason)),
                    Host::Gone(error) => return Some(absent(&url, &error)),
                }
            }
            Some(response::interpret(
                &head,
                &body,
                &batch,
                &topic,
                &dead_letter_on,
            ))
        }
    }
}

fn absent(url: &Uri, error: &(dyn Error + 'static)) -> Answer {
    let cause = root_cause(error);
    Answer::Absent(format!("cannot connect to {url}: {cause}; nor on [::1]"))
}

/// A success whose body may hold any results.
fn unreadable(error: &BodyError) -> Answer {
    match error {
        BodyError::Broken(cause) => broken(&**cause),
        BodyError::TooLong(_) => Answer::Failed(error.to_string()),
        BodyError::Endless
        | BodyError::UnknownEncoding(_)
        | BodyError::Corrupt(_)
        | BodyError::InflatesTooFar(_) => Answer::Absent(error.to_string()),
    }
}

fn broken(error: &(dyn Error + 'static)) -> Answer {
    let cause = root_cause(error);
    if cause.downcast_ref().is_some_and(hyper::Error::is_parse) {
        Answer::Failed(format!("the answer is not HTTP/1: {cause}"))
    } else {
        Answer::CutOff(format!("the connection broke: {cause}"))
    }
}
