//! What must hold of a mapping as a whole: its limits, and the names by which its fields refer to each other.

use super::{Field, Mapping, Node, depth, split_path, unparsable};
use crate::settings::IndexSettings;
use crate::{ApiError, ErrorKind};

impl Mapping {
    pub(super) fn check(&self, settings: &IndexSettings) -> Result<(), ApiError> {
        self.check_limits(settings)?;
        for field in &self.fields {
            field.copy_to.iter().try_for_each(|target| self.check_copy(field, target))?;
            if let Some(name) = &field.similarity
                && settings.mapping.similarity_named(name).is_none()
            {
                return Err(unparsable(format!("Unknown Similarity type [{name}] for field [{}]", field.path)));
            }
        }
        self.aliases.iter().try_for_each(|(alias, target)| self.check_alias(alias, target))
    }

    fn check_limits(&self, settings: &IndexSettings) -> Result<(), ApiError> {
        let (most_fields, most_depth) = (settings.total_fields_limit, settings.depth_limit);
        let (most_nested, longest) = (settings.mapping.nested_fields_limit, settings.mapping.field_name_length_limit);
        let too_deep = self.objects().map(|(path, _)| path).filter(|path| depth(path) >= most_depth as usize);
        let too_long = self.nodes.keys().map(|path| split_path(path).1).filter(|name| name.len() > longest as usize);
        let reason = if self.nodes.len() > most_fields as usize {
            format!("Limit of total fields [{most_fields}] has been exceeded")
        } else if let Some(path) = too_deep.min() {
            format!("Limit of mapping depth [{most_depth}] has been exceeded due to object field [{path}]")
        } else if self.objects().filter(|(_, is_nested)| *is_nested).count() > most_nested as usize {
            format!("Limit of nested fields [{most_nested}] has been exceeded")
        } else if let Some(name) = too_long.min() {
            format!("Field name [{name}] is longer than the limit of [{longest}] characters")
        } else {
            return Ok(());
        };
        Err(ErrorKind::IllegalArgument.because(reason))
    }

    fn check_copy(&self, field: &Field, target: &str) -> Result<(), ApiError> {
        let is_around = |outer: &str| field.path.strip_prefix(outer).is_some_and(|rest| rest.starts_with('.'));
        let fault = match self.node(target) {
            _ if field.parent.is_some() => "it may not be used to copy from a multi-field",
            Some(Node::Object(_)) => "the target is mapped as an object",
            Some(Node::Alias) => "the target is an alias",
            Some(Node::Field(id)) if self.fields[id.index()].parent.is_some() => "the target is a multi-field",
            _ if !self.nested_parent(target).is_none_or(is_around) => {
                "values can only be copied to the current nested document or any of its parents"
            }
            _ => return Ok(()),
        };
        Err(ErrorKind::IllegalArgument
            .because(format!("Invalid [copy_to] from [{}] to [{target}]: {fault}", field.path)))
    }

    fn check_alias(&self, alias: &str, target: &str) -> Result<(), ApiError> {
        let fault = match self.node(target) {
            Some(Node::Field(_)) if self.nested_parent(alias) == self.nested_parent(target) => return Ok(()),
            Some(Node::Field(_)) => "an alias must have the same nested scope as its target",
            Some(Node::Alias) => "an alias cannot refer to another alias",
            Some(Node::Object(_)) | None => "an alias must refer to an existing field in the mappings",
        };
        Err(unparsable(format!("Invalid [path] value [{target}] for field alias [{alias}]: {fault}.")))
    }
}
