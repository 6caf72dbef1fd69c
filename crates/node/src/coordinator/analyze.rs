//! Shows what an analyzer makes of a text. Every node knows every index's analyzers, so no shard is asked.

use skerry_analysis::{Analysis, AnalyzeRequest, Schema};
use skerry_model::ApiError;
use skerry_model::api::Purpose;

use crate::Node;

impl Node {
    /// With no index, only what is built in can be named.
    pub async fn analyze(&self, index: Option<&str>, request: AnalyzeRequest) -> Result<Analysis, ApiError> {
        let index = match index {
            Some(name) => {
                Some(self.resolver(&*self.current_state().await?).one(name, Purpose::ViewMetadata)?.index.clone())
            }
            None => None,
        };
        let job = move || {
            let schema = index.map(|it| Schema::new(it.mapping_version, it.mapping.clone(), it.settings.clone()));
            request.run(schema.as_ref())
        };
        self.0.pools.search.run(job).await?
    }
}
