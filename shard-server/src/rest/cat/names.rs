//! The tables of aliases and of templates.

use serde_json::Value;
use skerry_model::ApiError;
use skerry_model::alias::Alias;
use skerry_node::templates::TemplateKind;

use super::table::{Cell, Column, Table};
use crate::rest::params::split_list;
use crate::rest::{Reply, Request};
use skerry_model::names::is_listed;

struct AliasRow {
    name: String,
    index: String,
    alias: Alias,
}

fn or_dash(value: Option<impl ToString>) -> Cell {
    value.map_or(Cell::text("-"), Cell::text)
}

const ALIASES: &[Column<AliasRow>] = &[
    Column::shown("alias,a", "alias name", |it| Cell::text(&it.name)),
    Column::shown("index,i,idx", "index that it points at", |it| Cell::text(&it.index)),
    Column::shown("filter,f,fi", "whether it has a filter", |it| or_dash(it.alias.filter.as_ref().map(|_| "*"))),
    Column::shown("routing.index,ri,routingIndex", "index routing", |it| or_dash(it.alias.index_routing.as_ref())),
    Column::shown("routing.search,rs,routingSearch", "search routing", |it| or_dash(it.alias.search_routing.as_ref())),
    Column::shown("is_write_index,w,isWriteIndex", "write index", |it| or_dash(it.alias.is_write_index)),
];

pub async fn aliases(mut request: Request) -> Result<Reply, ApiError> {
    let (table, indices) = (Table::new(ALIASES, &mut request)?, request.indices()?);
    let (patterns, mut rows) = (split_list(&request.path.names), Vec::new());
    for (index, aliases) in request.node()?.aliases(&indices).await? {
        let wanted = aliases.into_iter().filter(|(name, _)| is_listed(&patterns, name));
        rows.extend(wanted.map(|(name, alias)| AliasRow { name, index: index.clone(), alias }));
    }
    Ok(table.reply(rows))
}

fn list(names: &Value) -> Cell {
    let joined = |names: &Vec<Value>| names.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", ");
    Cell::maybe(names.as_array(), |names| Cell::Text(format!("[{}]", joined(names))))
}

const TEMPLATES: &[Column<(String, Value)>] = &[
    Column::shown("name,n", "template name", |(name, _)| Cell::text(name)),
    Column::shown("index_patterns,t", "names that it applies to", |(_, body)| list(&body["index_patterns"])),
    Column::shown("order,o,p", "order or priority", |(_, body)| {
        let order = body.get("order").or(body.get("priority"));
        order.map_or(Cell::Count(0), |order| order.as_u64().map_or_else(|| Cell::text(order), Cell::Count))
    }),
    Column::shown("version,v", "version", |(_, body)| Cell::maybe(body["version"].as_u64(), Cell::Count)),
    Column::shown("composed_of,c", "component templates", |(_, body)| list(&body["composed_of"])),
];

pub async fn templates(mut request: Request) -> Result<Reply, ApiError> {
    let (table, patterns) = (Table::new(TEMPLATES, &mut request)?, split_list(&request.path.names));
    let mut rows = request.node()?.templates(TemplateKind::Legacy, &patterns).await?;
    rows.extend(request.node()?.templates(TemplateKind::Index, &patterns).await?);
    Ok(table.reply(rows))
}
