//! Spells a path or a URL in other ways.

use super::spelling::{Site, below};

/// Returns other names of the same file. `site` is `None` if the working folder may have changed.
pub fn spellings(path: &str, site: Option<&Site>) -> Vec<String> {
    let mut found = Vec::new();
    let is_name = |part: &str| !["", ".", "..", "~"].contains(&part) && !part.starts_with('~');
    let is_relative = !path.starts_with(['/', '~']);
    if is_relative && !path.starts_with("./") && path != "." {
        found.push(format!("./{path}"));
    }
    found.extend(
        path.strip_prefix("./")
            .filter(|rest| is_name(rest) && !rest.starts_with(['-', '/']))
            .map(str::to_owned),
    );
    match path.trim_end_matches('/').rsplit_once('/') {
        Some((folder, name)) if is_name(name) => {
            let name = &path[folder.len() + 1..];
            found.extend([format!("{folder}//{name}"), format!("{folder}/./{name}")]);
            // The folder exists if the file does, which no invented one would.
            let last = folder.rsplit('/').next().filter(|last| is_name(last) && !last.contains('*'));
            found.extend(last.map(|last| format!("{folder}/../{last}/{name}")));
        }
        _ if path == "/" || path == "~" => found.push(format!("{path}/")),
        _ => {}
    }
    // After a link, `..` is not where the text says.
    let Some(site) = site.filter(|_| !path.split('/').any(|part| part == "..")) else { return found };
    let last = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    let Some(absolute) = site.resolve(path).filter(|_| is_name(last) || last == "~") else { return found };
    let absolute = absolute + if path.ends_with('/') { "/" } else { "" };
    if let Some(rest) = site.relative(&absolute) {
        found.push(rest.to_owned());
        found.extend(site.cwd.file_name().map(|name| format!("../{}/{rest}", name.to_string_lossy())));
    }
    found.extend(site.home.as_ref().and_then(|home| below(&absolute, home)).map(|rest| format!("~/{rest}")));
    found.push(absolute);
    found.retain(|other| other != path);
    found
}

/// Returns URLs that lead to the same request.
pub fn url_spellings(written: &str) -> Vec<String> {
    let Ok(url) = url::Url::parse(written) else { return Vec::new() };
    let (Some(host), Some(port)) = (url.host_str(), url.port_or_known_default()) else { return Vec::new() };
    let with = |other: String| written.replacen(&format!("://{host}"), &format!("://{other}"), 1);
    let mut found = vec![with(host.to_uppercase()), with(format!("{host}:{port}")), format!("{written}#a")];
    let is_same = |mut other: url::Url| {
        other.set_fragment(url.fragment());
        other == url
    };
    found.retain(|other| other != written && url::Url::parse(other).is_ok_and(is_same));
    found
}
