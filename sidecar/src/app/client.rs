//! Posts batches.

use std::error::Error;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::header::CONTENT_TYPE;
use hyper::{Request, StatusCode};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use jiff::Timestamp;
use tokio::runtime::{Builder, Handle, Runtime};
use weir_flow::internal::{Answer, Batch};
use weir_policy::internal::HttpPlan;

use super::{request, response};

/// Below the keep-alive of common servers, so that a request never races their close.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);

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
    client: Client<HttpConnector, Full<Bytes>>,
}

impl App {
    pub(crate) fn new() -> Self {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .build(connector);
        Self { client }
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
    ) -> impl Future<Output = Option<Answer>> + use<> {
        let url = format!("http://127.0.0.1:{}{}", plan.port, plan.path);
        let topic = topic.to_owned();
        let dead_letter_on = plan.dead_letter_on.clone();
        let encoding = plan.encoding;
        let client = self.client.clone();
        async move {
            let body = request::encode(&batch, &topic, deadline, ack_url.as_deref(), encoding);
            let max_bytes = 2 * body.len() + ANSWER_ALLOWANCE;
            let request = Request::post(&url).header(CONTENT_TYPE, "application/json");
            let response = match request.body(body.into()) {
                Ok(request) => client.request(request).await,
                Err(error) => return Some(Answer::Absent(format!("{url:?} is no URL: {error}"))),
            };
            let (head, body) = match response {
                Ok(response) => response.into_parts(),
                Err(error) if error.is_connect() => {
                    let cause = root_cause(&error);
                    return Some(Answer::Absent(format!("cannot connect to {url}: {cause}")));
                }
                Err(error) => return Some(broken(&error)),
            };
            let interpret =
                |body: &[u8]| response::interpret(&head, body, &batch, &topic, &dead_letter_on);
            Some(match Limited::new(body, max_bytes).collect().await {
                _ if head.status == StatusCode::ACCEPTED && ack_url.is_some() => return None,
                Ok(body) => interpret(&body.to_bytes()),
                // The status alone says what went wrong.
                Err(_) if !head.status.is_success() => interpret(&[]),
                Err(error) if error.is::<LengthLimitError>() => {
                    Answer::Failed(format!("the answer is over {max_bytes} bytes"))
                }
                Err(error) => broken(&*error),
            })
        }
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

fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    error.source().map_or(error, root_cause)
}
