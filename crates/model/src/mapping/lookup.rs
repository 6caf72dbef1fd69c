//! Finds the fields that the names in a request stand for.

use std::borrow::Cow;
use std::sync::LazyLock;

use super::{Field, FieldKind, Form, Mapping, Node, NumberKind, Object, metadata};
use crate::document::SourceFilter;
use crate::names::wildcard_match;

static METADATA: LazyLock<[Field; 5]> = LazyLock::new(|| {
    let number = FieldKind::Number(NumberKind::UnsignedLong);
    [
        (metadata::ROUTING, "_routing", FieldKind::Keyword),
        (metadata::IGNORED, "_ignored", FieldKind::Keyword),
        (metadata::SEQ_NO, "_seq_no", number.clone()),
        (metadata::VERSION, "_version", number.clone()),
        (metadata::DOC_COUNT, "_doc_count", number),
    ]
    .map(|(id, path, kind)| Field { type_name: path, ..Field::plain(id, path, kind) })
});

impl Mapping {
    /// The field or multi-field with this full name, or the one that an alias of this name points to.
    pub fn field(&self, path: &str) -> Option<&Field> {
        let path = self.aliases.get(path).map_or(path, String::as_str);
        match self.node(path)? {
            Node::Field(id) => Some(&self.fields[id.index()]),
            Node::Object(_) | Node::Alias => None,
        }
    }

    /// As [`field`](Self::field), but also a metadata field, or one key of a `flattened` or `rank_features` field.
    pub fn resolve(&self, name: &str) -> Option<Cow<'_, Field>> {
        if let Some(field) = self.field(name).or_else(|| METADATA.iter().find(|field| field.path == name)) {
            return Some(Cow::Borrowed(field));
        }
        let whole = ancestors(name).find_map(|path| Some((self.field(path)?, &name[path.len() + 1..])));
        let (whole, key) = whole?;
        let kind = match whole.kind {
            FieldKind::RankFeatures { positive_impact } => FieldKind::RankFeature { positive_impact },
            _ if whole.is_flattened() => FieldKind::Keyword,
            _ => return None,
        };
        let (id, path, key) = (whole.id.keyed(), format!("{}.{key}", whole.path), Some(key.to_owned()));
        Some(Cow::Owned(Field { id, path, key, kind, form: Form::Plain, multi_fields: Vec::new(), ..whole.clone() }))
    }

    /// Every field, in the order of their numbers: `fields()[id.index()]` has that id.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The fields whose names fit a wildcard pattern, and then those whose aliases do, each with that name.
    pub fn fields_matching(&self, pattern: &str) -> Vec<(&str, &Field)> {
        let fields = self.fields.iter().map(|field| (field.path.as_str(), field));
        let aliases = self.aliases.keys().filter_map(|name| Some((name.as_str(), self.field(name)?)));
        fields.chain(aliases).filter(|(name, _)| wildcard_match(pattern, name)).collect()
    }

    /// The fields that a name or wildcard pattern means to `exists`: an object stands for all the fields inside it.
    pub fn fields_within(&self, pattern: &str) -> Vec<&Field> {
        if let Some(field) = self.field(pattern) {
            return vec![field];
        }
        let named = [pattern, &format!("{pattern}.*")].map(|pattern| self.fields_matching(pattern));
        let mut fields: Vec<&Field> = named.into_iter().flatten().map(|(_, field)| field).collect();
        fields.sort_unstable_by_key(|field| field.id);
        fields.dedup_by_key(|field| field.id);
        fields
    }

    /// Each object's full name and whether it is nested, in no order.
    pub fn objects(&self) -> impl Iterator<Item = (&str, bool)> {
        self.object_nodes().map(|(path, object)| (path.as_str(), object.nested))
    }

    pub fn is_nested(&self, path: &str) -> bool {
        matches!(self.node(path), Some(Node::Object(Object { nested: true, .. })))
    }

    /// The nearest nested object that is strictly around a full name.
    pub fn nested_parent<'a>(&self, path: &'a str) -> Option<&'a str> {
        ancestors(path).find(|ancestor| self.is_nested(ancestor))
    }

    /// The full names in a source whose values a field takes.
    pub fn source_paths<'a>(&'a self, mut field: &'a Field) -> Vec<&'a str> {
        while let Some(parent) = field.parent {
            field = &self.fields[parent.index()];
        }
        let copied = self.fields.iter().filter(|other| other.copy_to.contains(&field.path));
        [field].into_iter().chain(copied).map(|field| field.path.as_str()).collect()
    }

    /// What clients may see of a source. The whole of it is stored regardless.
    pub fn source_filter(&self) -> &SourceFilter {
        &self.root.source
    }

    pub fn routing_required(&self) -> bool {
        self.root.routing_required
    }

    /// Whether the values of a nested object are indexed in the root document too.
    pub(crate) fn joins_root(&self, path: &str) -> bool {
        let Some(Node::Object(object)) = self.node(path) else { return false };
        let parent_joins = || self.nested_parent(path).is_none_or(|parent| self.joins_root(parent));
        object.include_in_root == Some(true) || (object.include_in_parent == Some(true) && parent_joins())
    }

    /// The nearest object around a full name. The root's name is empty.
    pub(crate) fn enclosing<'a>(&self, path: &'a str) -> (&'a str, Object) {
        let object = |ancestor| match self.node(ancestor)? {
            Node::Object(object) => Some((ancestor, object)),
            Node::Field(_) | Node::Alias => None,
        };
        ancestors(path).find_map(object).unwrap_or(("", self.root.object))
    }
}

/// Each beginning of a full name that ends before a dot, longest first.
fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('.').map(|(dot, _)| &path[..dot])
}
