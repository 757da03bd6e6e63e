//! Reads what a decision about one Pipeline depends on.
//!
//! It reads from the API server and not from a cache. A cache may lag behind the operator's own
//! writes, which would then be repeated along with their Events. Passes are rare: none runs at rest.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::core::ObjectMeta;
use kube::{Api, Client, Resource, ResourceExt};
use serde::Deserialize;
use serde_json::{Value, json};
use weir_policy::internal::{Pipeline, PipelineStatus, Plan, Problems};

/// Where a namespaced object is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub(crate) namespace: String,
    pub(crate) name: String,
}

impl Key {
    pub(crate) fn of(object: &impl ResourceExt) -> Self {
        Self {
            namespace: object.namespace().unwrap_or_default(),
            name: object.name_any(),
        }
    }
}

/// A Pipeline as stored. It always decodes, so that a broken one can be told why it is broken.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = Pipeline)]
pub(crate) struct StoredPipeline {
    pub(crate) metadata: ObjectMeta,
    #[serde(default)]
    pub(crate) spec: Value,
    #[serde(default)]
    pub(crate) status: Value,
}

impl StoredPipeline {
    pub(crate) fn plan(&self) -> Result<Plan, Problems> {
        weir_policy::internal::plan(&Pipeline::from_value(manifest(self, &self.spec))?)
    }

    pub(crate) fn generation(&self) -> i64 {
        self.metadata.generation.unwrap_or_default()
    }

    /// The last status. One that cannot be read counts as none, and is written anew.
    pub(crate) fn status(&self) -> PipelineStatus {
        PipelineStatus::deserialize(&self.status).unwrap_or_default()
    }
}

/// All of a stored object that its plan depends on.
pub(crate) fn manifest<K: Resource<DynamicType = ()>>(object: &K, spec: &Value) -> Value {
    json!({
        "apiVersion": K::api_version(&()),
        "kind": K::kind(&()),
        "metadata": {"name": object.meta().name, "namespace": object.meta().namespace},
        "spec": spec,
    })
}

pub(crate) struct Observed {
    pub(crate) pipeline: StoredPipeline,
    pub(crate) plan: Result<Plan, Problems>,
    /// By name: those that Weir has published for it, and any other that has a name the plan needs.
    pub(crate) config_maps: BTreeMap<String, ConfigMap>,
}

/// `names` are the ConfigMaps that it is known to have.
///
/// `None` if the Pipeline is gone or going; its ConfigMaps are then the garbage collector's.
pub(crate) async fn observe(
    client: &Client,
    Key { namespace, name }: &Key,
    mut names: BTreeSet<String>,
) -> kube::Result<Option<Observed>> {
    let pipelines = Api::<StoredPipeline>::namespaced(client.clone(), namespace);
    let pipeline = pipelines.get_opt(name).await?;
    let Some(pipeline) = pipeline.filter(|it| it.metadata.deletion_timestamp.is_none()) else {
        return Ok(None);
    };

    let plan = pipeline.plan();
    let mut config_maps = BTreeMap::new();
    if let Ok(plan) = &plan {
        let api = Api::<ConfigMap>::namespaced(client.clone(), namespace);
        names.extend(
            weir_policy::internal::config_maps(plan)
                .iter()
                .map(ResourceExt::name_any),
        );
        for name in names {
            config_maps.extend(api.get_opt(&name).await?.map(|found| (name, found)));
        }
    }
    Ok(Some(Observed {
        pipeline,
        plan,
        config_maps,
    }))
}
