//! The log as a page in a real browser, and in a log shipper.

mod browser;
mod file;
mod shipper;
