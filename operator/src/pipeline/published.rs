//! The names of Weir's ConfigMaps, as their watch has told them.
//!
//! Listing one Pipeline's by label would make the API server read all of the namespace's each time.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::core::PartialObjectMeta;
use kube::runtime::watcher::Event;
use parking_lot::Mutex;

use crate::cluster::key::Key;

#[derive(Default)]
pub(crate) struct Published(Mutex<BTreeSet<Key>>);

impl Published {
    /// Returns the Pipelines that are due a pass. So one that this lags behind gets another.
    pub(crate) fn apply(&self, event: Event<PartialObjectMeta<ConfigMap>>) -> Vec<Key> {
        let touched = match event {
            // A list does not say what was deleted while the watch was down.
            Event::Init => std::mem::take(&mut *self.0.lock()),
            Event::InitDone => BTreeSet::new(),
            Event::InitApply(map) | Event::Apply(map) => {
                self.0.lock().insert(Key::of(&map));
                [Key::of(&map)].into()
            }
            Event::Delete(map) => {
                self.0.lock().remove(&Key::of(&map));
                [Key::of(&map)].into()
            }
        };
        touched.into_iter().filter_map(pipeline_of).collect()
    }

    pub(crate) fn of(&self, pipeline: &Key) -> BTreeSet<String> {
        let [first, end] = ['.', '/'].map(|after| Key {
            namespace: pipeline.namespace.clone(),
            name: format!("weir.{}{after}", pipeline.name),
        });
        let names = self.0.lock();
        names
            .range(first..end)
            .map(|key| key.name.clone())
            .collect()
    }
}

/// Goes by the name, the one thing about a ConfigMap that no edit can change.
fn pipeline_of(config_map: Key) -> Option<Key> {
    let (pipeline, _) = config_map.name.strip_prefix("weir.")?.split_once('.')?;
    Some(Key {
        name: pipeline.to_owned(),
        ..config_map
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pipeline_has_only_its_own_names_and_a_new_list_gives_it_a_pass() {
        let published = Published::default();
        for name in ["weir.p.a", "weir.p-2.a", "weir.pp.a"] {
            let mut config_map = PartialObjectMeta::<ConfigMap>::default();
            config_map.metadata.name = Some(name.into());
            published.apply(Event::Apply(config_map));
        }
        let key = Key {
            namespace: String::new(),
            name: "p".into(),
        };
        assert_eq!(published.of(&key), ["weir.p.a".into()].into());
        assert!(published.apply(Event::Init).contains(&key));
        assert!(published.of(&key).is_empty());
    }
}
