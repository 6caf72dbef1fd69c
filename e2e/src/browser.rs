//! Drives a browser.
