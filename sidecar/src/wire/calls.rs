//! The requests that the sidecar makes for itself, and their responses.

mod call;
mod group;
mod login;
mod logs;
mod metadata;
mod survey;
mod topics;

pub(crate) use self::call::{Call, request, response};
pub(crate) use self::group::{FindCoordinator, GroupDescription, LeaveGroup};
pub(crate) use self::login::{ApiVersions, SaslAuthenticate, SaslHandshake};
pub(crate) use self::logs::{Answer, EpochEnds, Fetch, LogStarts, Names};
pub(crate) use self::metadata::{Address, Metadata, MetadataResponse, TopicMetadata};
pub(crate) use self::survey::{
    FindNewerGroup, GroupState, NewerGroup, Rights, SurveyGroup, SurveyTopics, TopicState,
};
pub(crate) use self::topics::CreateTopic;
