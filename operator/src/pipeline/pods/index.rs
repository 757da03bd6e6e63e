//! The labelled pods, as a watch reports them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::runtime::watcher::Event;
use parking_lot::Mutex;
use tokio::sync::SetOnce;

use super::stage_pod::StagePod;
use crate::cluster::key::Key;

#[derive(Default)]
pub(crate) struct PodIndex {
    state: Mutex<State>,
    listed: SetOnce<()>,
}

#[derive(Default)]
struct State {
    pipeline_of_pod: BTreeMap<Key, Key>,
    pods_of_pipeline: BTreeMap<Key, BTreeMap<String, Arc<StagePod>>>,
    /// A list in progress, which replaces all of the above once it is whole.
    listing: BTreeMap<Key, StagePod>,
}

impl PodIndex {
    /// Returns the Pipelines to which the event makes a difference.
    pub(crate) fn apply(&self, event: Event<Pod>) -> Vec<Key> {
        let mut state = self.state.lock();
        let mut changed = BTreeSet::new();
        match event {
            Event::Apply(pod) => state.set(Key::of(&pod), StagePod::of(&pod), &mut changed),
            Event::Delete(pod) => state.set(Key::of(&pod), None, &mut changed),
            Event::Init => state.listing.clear(),
            Event::InitApply(pod) => {
                let entry = StagePod::of(&pod).map(|kept| (Key::of(&pod), kept));
                state.listing.extend(entry);
            }
            Event::InitDone => {
                let mut listing = std::mem::take(&mut state.listing);
                let known = state.pipeline_of_pod.keys().chain(listing.keys());
                for pod in known.cloned().collect::<BTreeSet<_>>() {
                    let listed = listing.remove(&pod);
                    state.set(pod, listed, &mut changed);
                }
                // It fails on every list but the first.
                let _ = self.listed.set(());
            }
        }
        changed.into_iter().collect()
    }

    /// Waits for the first list, before which "no pods" would be a guess.
    pub(crate) async fn listed(&self) {
        self.listed.wait().await;
    }

    /// By name.
    pub(crate) fn pods(&self, pipeline: &Key) -> Vec<Arc<StagePod>> {
        let state = self.state.lock();
        let pods = state.pods_of_pipeline.get(pipeline).into_iter();
        pods.flat_map(BTreeMap::values).cloned().collect()
    }
}

impl State {
    fn set(&mut self, pod: Key, new: Option<StagePod>, changed: &mut BTreeSet<Key>) {
        let old = self.remove(&pod);
        if old.as_deref() != new.as_ref() {
            let both = old.as_deref().into_iter().chain(&new);
            changed.extend(both.map(|pod| pod.pipeline.clone()));
        }
        if let Some(new) = new {
            self.pipeline_of_pod.insert(pod, new.pipeline.clone());
            let pods = self.pods_of_pipeline.entry(new.pipeline.clone());
            pods.or_default().insert(new.name.clone(), Arc::new(new));
        }
    }

    fn remove(&mut self, pod: &Key) -> Option<Arc<StagePod>> {
        let pipeline = self.pipeline_of_pod.remove(pod)?;
        let pods = self.pods_of_pipeline.get_mut(&pipeline)?;
        let removed = pods.remove(&pod.name);
        if pods.is_empty() {
            self.pods_of_pipeline.remove(&pipeline);
        }
        removed
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::pipeline::fixtures::pod;

    fn names(keys: Vec<Key>) -> Vec<String> {
        keys.into_iter().map(|key| key.name).collect()
    }

    fn of_pipeline(name: &str, pipeline: &str) -> Pod {
        pod(
            name,
            json!({"metadata": {"labels": {"weir.dev/pipeline": pipeline}}}),
        )
    }

    #[test]
    fn only_a_change_that_matters_calls_for_a_pass() {
        let index = PodIndex::default();
        let apply = |patch| names(index.apply(Event::Apply(pod("x", patch))));
        assert_eq!(apply(json!({})), ["p"]);
        assert_eq!(
            apply(json!({"metadata": {"annotations": {"a": "b"}}})),
            [""; 0]
        );
        assert_eq!(apply(json!({"status": {"phase": "Failed"}})), ["p"]);
        assert!(index.state.lock().pods_of_pipeline.is_empty());
    }

    #[test]
    fn a_relabelled_pod_concerns_both_pipelines() {
        let index = PodIndex::default();
        index.apply(Event::Apply(of_pipeline("x", "p")));
        let changed = index.apply(Event::Apply(of_pipeline("x", "q")));
        let sizes: Vec<_> = changed.iter().map(|key| index.pods(key).len()).collect();
        assert_eq!(
            (names(changed), sizes),
            (vec!["p".into(), "q".into()], vec![0, 1])
        );
    }

    #[test]
    fn a_new_list_shows_what_came_and_went_while_the_watch_was_down() {
        let index = PodIndex::default();
        index.apply(Event::Apply(of_pipeline("x", "stays")));
        index.apply(Event::Apply(of_pipeline("y", "went")));
        index.apply(Event::Init);
        for pod in [of_pipeline("x", "stays"), of_pipeline("z", "came")] {
            assert_eq!(index.apply(Event::InitApply(pod)), []);
        }
        assert_eq!(names(index.apply(Event::InitDone)), ["came", "went"]);
    }
}
