//! Fetches the documents that a query names, so that shards get a query that stands on its own.

use serde_json::Value;
use skerry_dsl::{Example, Query, QueryKind, StoredDocument, values_at};
use skerry_model::api::{GetItem, GetOptions, IndexSelector};
use skerry_model::{ApiError, ErrorKind};

use crate::Node;

const MAX_LOOKUPS: usize = 256;

impl Node {
    /// A document that is missing has no values. One that names no index is in the one that is `searched`.
    pub(super) async fn resolve_lookups(&self, query: &mut Query, searched: &IndexSelector) -> Result<(), ApiError> {
        let (mut pending, mut lookups) = (vec![query], 0);
        let mut count = || {
            lookups += 1;
            let reason = || format!("the query looks up more documents than the limit of [{MAX_LOOKUPS}]");
            if lookups > MAX_LOOKUPS { Err(ErrorKind::IllegalArgument.because(reason())) } else { Ok(()) }
        };
        while let Some(query) = pending.pop() {
            match &mut query.kind {
                QueryKind::TermsLookup(lookup) => {
                    count()?;
                    let source = self.source_of(&lookup.document, searched).await?;
                    let values = values_at(&source, &lookup.path).into_iter().cloned().collect();
                    query.kind = QueryKind::Terms { field: std::mem::take(&mut lookup.field), values };
                }
                QueryKind::MoreLikeThis(like) => {
                    for example in like.like.iter_mut().chain(&mut like.unlike) {
                        if let Example::Stored(document) = example {
                            count()?;
                            let source = self.source_of(document, searched).await?;
                            *example = Example::Document { source, id: Some(document.id.clone()) };
                        }
                    }
                }
                _ => pending.extend(query.children_mut()),
            }
        }
        Ok(())
    }

    async fn source_of(&self, document: &StoredDocument, searched: &IndexSelector) -> Result<Value, ApiError> {
        let index = match (&document.index, &searched.expressions[..]) {
            (Some(index), _) => index,
            (None, [only]) if !only.contains('*') && only != "_all" => only,
            (None, _) => {
                let reason = format!("document [{}] needs an [_index], since several may be searched", document.id);
                return Err(ErrorKind::IllegalArgument.because(reason));
            }
        };
        let item = GetItem {
            index: index.as_str().into(),
            id: document.id.clone(),
            routing: document.routing.clone(),
            version: None,
            source_filter: Default::default(),
            stored_fields: Vec::new(),
        };
        let source = self.get(item, &GetOptions::default()).await.result?.and_then(|found| found.source);
        source.map_or(Ok(Value::Null), |source| {
            let unreadable = |error| format!("document [{}] cannot be looked up: {error}", document.id);
            serde_json::from_slice(&source).map_err(|error| ErrorKind::IllegalArgument.because(unreadable(error)))
        })
    }
}
