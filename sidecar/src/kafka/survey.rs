//! Asks the brokers how things stand, with no request that could change anything. Calls block.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::runtime::{self, Runtime};
use tokio::time::timeout;

use super::calls::{CALL_TIMEOUT, explain};
use super::client::{
    CallError, Clients, Connection, Connector, LoginError, TlsError, find_brokers,
};
use super::ledger::{LedgerError, Shortfall, rehearse_creation};
use super::settings::{TopicSettings, read_settings};
use crate::wire::calls::{
    Address, Call, FindNewerGroup, GroupState, NewerGroup, SurveyGroup, SurveyTopics, TopicState,
};
use crate::wire::codes;

#[derive(Debug, thiserror::Error)]
pub(crate) enum SurveyError {
    #[error(transparent)]
    Login(#[from] LoginError),
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error("cannot start: {0}")]
    Runtime(#[from] io::Error),
    #[error("cannot use the broker at {}:{}, as Kafka names it ({source}); check that it is up, and its advertised.listeners", .address.0, .address.1)]
    Broker { address: Address, source: CallError },
    #[error("Kafka names no broker; try again once one is up")]
    NoBroker,
    #[error("the login may not describe it")]
    Forbidden,
    #[error(
        "no broker is its coordinator; that is so until the cluster's first group is used, and while \
         that broker is down"
    )]
    NoCoordinator,
    #[error("the broker answers {}; try again", explain(*.0))]
    Answer(i16),
}

/// A group, as its coordinator has it.
pub(crate) struct SurveyedGroup {
    pub(crate) state: GroupState,
    coordinator: Address,
}

pub(crate) struct Survey {
    runtime: Runtime,
    clients: Clients,
    connector: Arc<Connector>,
    /// Those that took the login. There is at least one.
    brokers: Vec<Address>,
}

impl Survey {
    /// Logs in at every broker, and gives the errors of those that fail unless all do. `topic` is any name.
    pub(crate) fn open(
        clients: &Clients,
        topic: &str,
    ) -> Result<(Self, Vec<SurveyError>), SurveyError> {
        let named = find_brokers(clients, topic)?;
        let mut survey = Self {
            runtime: runtime::Builder::new_current_thread()
                .enable_all()
                .build()?,
            clients: clients.clone(),
            connector: Connector::new(clients)?,
            brokers: Vec::new(),
        };
        let no_topics = SurveyTopics(Some(&[]));
        let tries = named.iter().map(|address| survey.ask(address, &no_topics));
        let answers = survey.runtime.block_on(join_all(tries));
        let mut errors = Vec::new();
        for (address, answer) in named.into_iter().zip(answers) {
            match answer {
                Ok(_) => survey.brokers.push(address),
                Err(error) => errors.push(error),
            }
        }
        if survey.brokers.is_empty() {
            return Err(errors.pop().unwrap_or(SurveyError::NoBroker));
        }
        Ok((survey, errors))
    }

    pub(crate) fn broker_count(&self) -> usize {
        self.brokers.len()
    }

    /// These, or with `None` all that the login may describe.
    pub(crate) fn topics(&self, names: Option<&[&str]>) -> Result<Vec<TopicState>, SurveyError> {
        (self.runtime).block_on(self.ask(&self.brokers[0], &SurveyTopics(names)))
    }

    /// Of those that the login may ask about.
    pub(crate) fn settings(&self, topics: &[&str]) -> BTreeMap<String, TopicSettings> {
        read_settings(&self.clients, topics).unwrap_or_default()
    }

    /// It asks every broker, since the first FindCoordinator has a cluster create `__consumer_offsets`.
    pub(crate) fn group(&self, name: &str) -> Result<SurveyedGroup, SurveyError> {
        let call = SurveyGroup(name);
        let asked = self.brokers.iter().map(|address| self.ask(address, &call));
        let answers = self.runtime.block_on(join_all(asked));
        let mut error = SurveyError::NoCoordinator;
        for (address, answer) in self.brokers.iter().zip(answers) {
            match answer {
                Ok(Ok(state)) => {
                    let coordinator = address.clone();
                    return Ok(SurveyedGroup { state, coordinator });
                }
                Ok(Err(codes::GROUP_AUTHORIZATION_FAILED)) => return Err(SurveyError::Forbidden),
                Ok(Err(codes::NOT_COORDINATOR | codes::COORDINATOR_NOT_AVAILABLE)) => {}
                Ok(Err(code)) => error = SurveyError::Answer(code),
                Err(failure) => error = failure,
            }
        }
        Err(error)
    }

    /// Of such a group, [`Self::group`] says that it does not exist.
    pub(crate) fn newer_group(
        &self,
        name: &str,
        group: &SurveyedGroup,
    ) -> Result<NewerGroups, SurveyError> {
        let call = FindNewerGroup(name);
        match self.runtime.block_on(self.ask(&group.coordinator, &call)) {
            Ok(Ok(found)) => Ok(found.map_or(NewerGroups::NotThisOne, NewerGroups::Found)),
            Ok(Err(code)) => Err(SurveyError::Answer(code)),
            Err(SurveyError::Broker {
                source: CallError::Unsupported(_),
                ..
            }) => Ok(NewerGroups::Unsupported),
            Err(error) => Err(error),
        }
    }

    /// Has the controller judge the requests with which a sidecar would create a ledger's topic.
    pub(crate) fn rehearse_ledger(
        &self,
        topic: &str,
        replicas: Option<usize>,
        lifetime: Duration,
    ) -> Result<Option<Shortfall>, LedgerError> {
        let rehearsal = rehearse_creation(&self.clients, &self.brokers, topic, replicas, lifetime);
        self.runtime.block_on(rehearsal)
    }

    async fn ask<C: Call>(&self, address: &Address, call: &C) -> Result<C::Response, SurveyError> {
        let exchange = async {
            let mut connection = Connection::open(&self.connector, address).await?;
            connection.call(call).await
        };
        let answer = timeout(CALL_TIMEOUT, exchange).await;
        answer
            .unwrap_or(Err(CallError::Timeout))
            .map_err(|source| SurveyError::Broker {
                address: address.clone(),
                source,
            })
    }
}

/// What a coordinator has of groups that are not of the classic protocol.
pub(crate) enum NewerGroups {
    Unsupported,
    NotThisOne,
    Found(NewerGroup),
}
