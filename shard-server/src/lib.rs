//! A distributed search engine with Elasticsearch's API.
