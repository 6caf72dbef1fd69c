use proptest::prelude::*;
use serde_json::{Value, json};

use super::{contents, read, seeded};

/// What each value of one column becomes.
fn column(cells: &[&str], flags: &[&str]) -> Result<Value, String> {
    let rows: String = cells.iter().map(|cell| format!("x,\"{cell}\"\n")).collect();
    let documents = read("x.csv", format!("key,value\n{rows}"), flags)?;
    Ok(documents.iter().map(|document| serde_json::from_str::<Value>(document).unwrap()["value"].clone()).collect())
}

#[test]
fn every_way_of_saving_a_table_gives_the_same_documents() {
    let expected = [r#"{"town":"Łódź","zip":"01234","price":1.5}"#, r#"{"town":"Ayr","zip":"90210","price":20}"#];
    for (case, text) in [
        ("clean", "town,zip,price\nŁódź,01234,1.5\nAyr,90210,20\n"),
        ("mark and CRLF", "\u{feff}town,zip,price\r\nŁódź,01234,1.5\r\nAyr,90210,20"),
        ("CR alone", "town,zip,price\rŁódź,01234,1.5\rAyr,90210,20\r"),
        ("semicolons and decimal commas", "town;zip;price\nŁódź;01234;1,5\nAyr;90210;20\n"),
        ("tabs", "town\tzip\tprice\nŁódź\t01234\t1.5\nAyr\t90210\t20\n"),
        ("a delimiter hint", "sep=;\ntown;zip;price\nŁódź;01234;1.5\nAyr;90210;20\n"),
        ("blank rows", "\ntown,zip,price\n\nŁódź,01234,1.5\n,,\nAyr,90210,20\n \n"),
        ("a title", "Prices, by town\n\ntown,zip,price\nŁódź,01234,1.5\nAyr,90210,20\n"),
        ("a padded title", "Prices,,\n,,\ntown,zip,price\nŁódź,01234,1.5\nAyr,90210,20\n"),
        ("empty columns", ",town,zip,price,,\n,Łódź,01234,1.5,,\n,Ayr,90210,20,,\n"),
        ("spaces", "town , zip , price\nŁódź , 01234 , 1.5\nAyr , 90210 , 20\n"),
        ("full-width digits", "town,zip,price\nŁódź,01234,１．５\nAyr,90210,２０\n"),
        ("a row of units", "town,zip,price\n,-,[EUR]\nŁódź,01234,1.5\nAyr,90210,20\n"),
        ("a row of totals", "town,zip,price\nŁódź,01234,1.5\nAyr,90210,20\nTotal:,,21.50\n"),
        ("a repeated header", "town,zip,price\nŁódź,01234,1.5\ntown,zip,price\nAyr,90210,20\n"),
    ] {
        assert_eq!(read("x.csv", text, &[]).unwrap(), expected, "{case}");
    }
}

#[test]
fn a_column_takes_the_one_type_that_fits_all_its_values() {
    for (cells, expected) in [
        (&["1", "-2", "", "N/A"][..], json!([1, -2, null, null])),
        (&["1,234.5", "1,000", ".5", "1E+3"], json!([1234.5, 1000, 0.5, 1000.0])),
        (&["1.234,5", "1.000", "2 000"], json!([1234.5, 1000, 2000])),
        (&["1.234", "5.678"], json!([1.234, 5.678])),
        (&["TRUE", "false"], json!([true, false])),
        (&["12345", "01234"], json!(["12345", "01234"])),
        (&["+441234", "+15550"], json!(["+441234", "+15550"])),
        (&["12345678901234567890", "1"], json!(["12345678901234567890", "1"])),
        (&["192.168.100.200"], json!(["192.168.100.200"])),
        (&["1.2.10", "2.10.11"], json!(["1.2.10", "2.10.11"])),
        (&["NA", "SE"], json!(["NA", "SE"])),
        (&["01/02/2024", "13/02/2024"], json!(["2024-02-01", "2024-02-13"])),
        (&["1/2/24", "2/13/24"], json!(["2024-01-02", "2024-02-13"])),
        (&["01.02.2024", "2024/2/3"], json!(["2024-02-01", "2024-02-03"])),
        (&["1 Feb 2024", "March 3, 2024", "04-Apr-24"], json!(["2024-02-01", "2024-03-03", "2024-04-04"])),
        (&["2024-02-01 9:05", "2/13/2024 1:05 PM"], json!(["2024-02-01T09:05:00", "2024-02-13T13:05:00"])),
        (&["2024-02-01T09:05:00.25+0100"], json!(["2024-02-01T09:05:00.25+01:00"])),
        (&["2024-02-30", "2024-02-01"], json!(["2024-02-30", "2024-02-01"])),
    ] {
        assert_eq!(column(cells, &[]).unwrap(), expected, "{cells:?}");
    }
}

#[test]
fn an_ambiguous_column_stops_the_import_until_an_option_settles_it() {
    for (cell, option, expected) in [
        ("01/02/2024", ["--dates", "month-first"], json!(["2024-01-02"])),
        ("1,234", ["--decimal", "comma"], json!([1.234])),
    ] {
        let error = column(&[cell], &[]).unwrap_err();
        assert!(error.contains(&format!("line 2, column [value]: [{cell}]")) && error.contains(option[0]), "{error}");
        assert_eq!(column(&[cell], &option).unwrap(), expected);
        assert_eq!(column(&[cell], &["--text", "value"]).unwrap(), json!([cell]));
    }
}

#[test]
fn a_column_that_may_be_misread_names_the_option_that_reads_it() {
    for (cells, option, expected) in [
        (&["45730", "45306.3958333333"][..], "--serial-dates", json!(["2025-03-14", "2024-01-15T09:30:00"])),
        (&["3.5 m", "-2 m", "n/a"], "--number", json!([3.5, -2, null])),
        (&["$1,234.50", "-$2", "($3)", "0"], "--number", json!([1234.5, -2, -3, 0])),
        (&["7", "(20.25)", "1.5-"], "--number", json!([7, -20.25, -1.5])),
        (&["EUR 1 000", "EUR 2,5"], "--number", json!([1000, 2.5])),
    ] {
        let rows: String = cells.iter().map(|cell| format!("x,\"{cell}\"\n")).collect();
        let notes = contents("x.csv", format!("key,value\n{rows}"), &[]).unwrap().notes.concat();
        assert!(notes.contains(&format!("pass {option} 'value'")), "{notes}");
        assert_eq!(column(cells, &[option, "value"]).unwrap(), expected);
    }
    for (cells, cause) in [(["3 m", "2 km"], "[2 km] is not in [m]"), (["3 m", "deep"], "[deep] is not such a number")]
    {
        assert!(column(&cells, &["--number", "value"]).unwrap_err().contains(cause), "{cause}");
    }
}

#[test]
fn a_row_that_only_resembles_units_or_totals_is_kept() {
    for (text, note) in [
        ("firm,sales\nShell,3\nBP,2\nTotal,4\n", "Line 4 is labelled as a total"),
        ("firm,sales\nShell,#DIV/0!\nBP,2\nEni,4\n", "Column [sales] is text because line 2 holds [#DIV/0!]"),
    ] {
        let contents = contents("x.csv", text, &[]).unwrap();
        assert!(contents.notes.concat().contains(note), "{:?}", contents.notes);
        assert_eq!(contents.rows.count(), 3);
    }
}

#[test]
fn the_mapping_and_the_notes_say_how_each_column_was_read() {
    let contents = contents("x.csv", "n,x,when,size\n1,1,2024-01-01,3\n2,2.5,2024-01-02,big\n", &[]).unwrap();
    let columns = "Columns, from line 1: n (long), x (double), when (date), size (text).";
    assert_eq!(contents.notes, [columns, "Column [size] is text because line 3 holds [big]."]);
    assert_eq!(contents.mapping.unwrap()["properties"]["x"], json!({ "type": "double" }));
}

#[test]
fn a_bad_row_is_rejected_by_the_line_on_which_it_starts() {
    let rows = read("x.csv", b"a,b\r\n\"two\r\nlines\",x\r\n\r\nx,y,z\r\nx\r\n\xe9,x\r\nx,y\r\n", &[]).unwrap();
    assert_eq!(rows[0], r#"{"a":"two\nlines","b":"x"}"#);
    assert_eq!(rows[1], "line 5: has 3 cells where the header has 2");
    assert_eq!(rows[2], "line 6: has 1 cells where the header has 2");
    assert!(rows[3].starts_with("line 7: is not UTF-8"), "{rows:?}");
    assert_eq!(read("x.csv", b"a\n\xe9\n", &["--encoding", "windows-1252"]).unwrap(), [r#"{"a":"é"}"#]);
}

#[test]
fn a_table_that_cannot_be_trusted_says_why() {
    for (text, cause) in [
        ("a,b\nx,y\nx,\"open\nx,y\n", "line 3: a quote opens here and is never closed"),
        ("a,a\nx,y\n", "names the column [a] twice"),
        ("x,1\ny,2\n", "line 1 holds [1], so it looks like data"),
    ] {
        let error = read("x.csv", text, &[]).unwrap_err();
        assert!(error.contains(cause), "{text}: {error}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_cell_becomes_valid_json(cell in "[-+0-9.,eE/:TZ é−]{1,12}|[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}( 1:05[-+é0-9]{0,4})?") {
        let values = column(&[&cell], &["--decimal", "point", "--dates", "day-first"]).unwrap();
        prop_assert_eq!(values.as_array().unwrap().len(), 1);
    }
}
