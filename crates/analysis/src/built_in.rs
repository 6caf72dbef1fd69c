//! The analyzers that have a type of their own.

use std::sync::OnceLock;

use skerry_model::ApiError;

use crate::Analyzer;
use crate::analyzer::Chain;
use crate::filters::{self, Filter};
use crate::params::Params;
use crate::registry::Limits;
use crate::stem;
use crate::text::Words;
use crate::tokenizers::Tokenizer;

/// A name, a tokenizer, the default stop words, and the filters. A filter's `language` or `articles` follow a colon.
type Recipe = (&'static str, &'static str, &'static str, &'static str);

const RECIPES: [Recipe; 31] = [
    ("standard", "standard", "none", "lowercase stop"),
    ("simple", "letter", "none", "lowercase"),
    ("whitespace", "whitespace", "none", ""),
    ("keyword", "keyword", "none", ""),
    ("stop", "letter", "english", "lowercase stop"),
    ("classic", "classic", "english", "classic lowercase stop"),
    ("pattern", "pattern", "none", "lowercase stop"),
    ("fingerprint", "standard", "none", "lowercase asciifolding stop fingerprint"),
    ("snowball", "standard", "english", "stemmer:possessive_english lowercase stop snowball"),
    ("cjk", "standard", "cjk", "cjk_width lowercase cjk_bigram stop"),
    ("arabic", "standard", "arabic", "lowercase decimal_digit stop arabic_normalization stemmer:arabic"),
    ("armenian", "standard", "armenian", "lowercase stop stemmer:armenian"),
    ("basque", "standard", "basque", "lowercase stop stemmer:basque"),
    ("catalan", "standard", "catalan", "elision:d,l,m,n,s,t lowercase stop stemmer:catalan"),
    ("danish", "standard", "danish", "lowercase stop stemmer:danish"),
    ("dutch", "standard", "dutch", "lowercase stop stemmer_override stemmer:dutch"),
    ("english", "standard", "english", "stemmer:possessive_english lowercase stop stemmer:english"),
    ("estonian", "standard", "estonian", "lowercase stop stemmer:estonian"),
    ("finnish", "standard", "finnish", "lowercase stop stemmer:finnish"),
    ("french", "standard", "french", "elision lowercase stop stemmer:light_french"),
    ("german", "standard", "german", "lowercase stop german_normalization stemmer:light_german"),
    ("hungarian", "standard", "hungarian", "lowercase stop stemmer:hungarian"),
    (
        "italian",
        "standard",
        "italian",
        "elision:c,l,all,dall,dell,nell,sull,coll,pell,gl,agl,dagl,degl,negl,sugl,un,m,t,s,v,d lowercase stop \
         stemmer:light_italian",
    ),
    ("lithuanian", "standard", "lithuanian", "lowercase stop stemmer:lithuanian"),
    ("norwegian", "standard", "norwegian", "lowercase stop stemmer:norwegian"),
    ("portuguese", "standard", "portuguese", "lowercase stop stemmer:light_portuguese"),
    ("romanian", "standard", "romanian", "lowercase stop stemmer:romanian"),
    ("russian", "standard", "russian", "lowercase stop stemmer:russian"),
    ("spanish", "standard", "spanish", "lowercase stop stemmer:light_spanish"),
    ("swedish", "standard", "swedish", "lowercase stop stemmer:swedish"),
    ("turkish", "standard", "turkish", "apostrophe lowercase:turkish stop stemmer:turkish"),
];

const DUTCH_STEMS: &str = r#"["fiets => fiets", "bromfiets => bromfiets", "ei => eier", "kind => kinder"]"#;

/// The analyzer of this type with no settings. It is built when it is first used.
pub(crate) fn named(name: &str) -> Option<&'static Analyzer> {
    static BUILT: [OnceLock<Option<Analyzer>>; RECIPES.len()] = [const { OnceLock::new() }; RECIPES.len()];
    match name {
        "standard" | "default" => Some(Analyzer::standard()),
        "keyword" => Some(Analyzer::keyword()),
        _ => {
            let built = &BUILT[RECIPES.iter().position(|recipe| recipe.0 == name)?];
            built.get_or_init(|| configured(&Params::built_in(name)).ok()).as_ref()
        }
    }
}

pub(crate) fn configured(params: &Params) -> Result<Analyzer, ApiError> {
    let kind = params.kind()?;
    let recipe = RECIPES.iter().find(|recipe| recipe.0 == kind);
    let &(_, tokenizer, mut stop_words, mut steps) =
        recipe.ok_or_else(|| params.error(format!("Skerry has no analyzer of type [{kind}]")))?;
    let language = params.text("language").unwrap_or("english").to_ascii_lowercase();
    if kind == "snowball" && language != "english" {
        steps = "lowercase stop snowball";
        stop_words = if ["dutch", "german", "french"].contains(&&*language) { &language } else { "none" };
    }
    let limits = Limits::default();
    let mut chain = Chain::new(Tokenizer::new(&params.clone().with("type", tokenizer), &limits)?);
    for step in steps.split_whitespace() {
        let filter = match step.split_once(':').unwrap_or((step, "")) {
            ("lowercase", _) if !params.flag("lowercase", true)? => continue,
            ("stop", _) => {
                let words = params.stop_words("stopwords", stop_words, params.flag("stopwords_case", false)?)?;
                if !words.is_empty() {
                    chain = chain.then(filters::stop(words, true));
                }
                let excluded = Words::new(params.list("stem_exclusion").unwrap_or_default(), false);
                if excluded.is_empty() {
                    continue;
                }
                filters::keyword_marker(move |word| excluded.contains(word))
            }
            ("snowball", _) => stem::snowball(&language, params)?,
            ("stemmer_override", _) => stem::overrides(&Params::default().with("rules", DUTCH_STEMS))?,
            ("fingerprint", _) => Filter::new(&params.clone().with("type", step), &limits, &chain)?,
            (kind, "") => Filter::new(&Params::built_in(kind), &limits, &chain)?,
            ("elision", articles) => {
                let elision = Params::built_in("elision").with("articles", articles).with("articles_case", "true");
                Filter::new(&elision, &limits, &chain)?
            }
            (kind, language) => Filter::new(&Params::built_in(kind).with("language", language), &limits, &chain)?,
        };
        chain = chain.then(filter);
    }
    Ok(chain.into())
}
