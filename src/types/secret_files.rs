//! Lists the files that usually hold credentials. The bundled hooks link to this file, so it imports nothing.

/// A bare name counts at any depth, and a path covers all that is below it.
pub const SECRETS: &str = ".env .env.* .env-* .env_* .envrc .envrc.local .envrc.private *.env .dev.vars .dev.vars.* \
    *.pem *.key *.p12 *.pfx *.p8 *.ppk *.jks *.keystore *.keytab *.kdbx id_rsa* id_dsa* id_ecdsa* id_ed25519* .netrc \
    _netrc .pgpass .my.cnf .npmrc .pypirc .htpasswd .git-credentials .vault-token .vault_pass* .s3cfg .dockercfg \
    *.tfstate *.tfstate.backup ~/.ssh ~/.gnupg ~/.aws ~/.azure ~/.kube/config \
    ~/.docker/config.json ~/.config/gh/hosts.yml ~/.config/gcloud ~/.cargo/credentials* ~/.gem/credentials \
    ~/.terraform.d/credentials.tfrc.json ~/.claude/.credentials.json ~/.codex/auth.json ~/.gemini/oauth_creds.json";

/// Templates, public halves, and other look-alikes.
pub const NOT_SECRETS: &str = "*.example *.sample *.template *.tpl *.tmpl .env*example .env*examples .env*sample \
    .env*template .env*tpl .env*tmpl .env*dist .env*default .env*defaults .env*schema .env*skel .env*skeleton \
    .env*stub .env*placeholder .env*.in .env*.j2 .env*.jinja .env*.erb .env*.d.ts .env*.md .env*example.* \
    .env*sample.* .env*template.* .env.dist.* .env.example-* .env.sample-* .env.template-* .env.example_* \
    .env.sample_* *example.env *sample.env *template.env example.*.env sample.*.env template.*.env dist.env \
    *.dist.env *.tpl.env *.tmpl.env default.env defaults.env *.pub ~/.ssh/config ~/.ssh/known_hosts ~/.aws/config \
    process.env /etc/ssl/certs";

/// More credentials, which count only below the home folder. Commas separate them.
pub const IN_HOME: &str = ".aliyun/config.json,.ansible/galaxy_token,.authinfo,.bluemix/config.json,.boto,\
    .cache/huggingface/stored_tokens,.cache/huggingface/token,.chef/credentials,.circleci/cli.yml,.cloudflared,\
    .codex/.credentials.json,.composer/auth.json,.cursor/auth.json,.databrickscfg,.expo/state.json,.fetchmailrc,\
    .fly/config.yml,.gemini/mcp-oauth-tokens.json,.gsutil,.huggingface/token,.jfrog/jfrog-cli.conf.v6,\
    .kaggle/kaggle.json,.lein/credentials.clj,.local/share/com.vercel.cli/auth.json,.local/share/gem/credentials,\
    .local/share/keyrings,.local/share/kwalletd,.local/share/opencode/auth.json,.local/share/uv/credentials,\
    .local/share/opencode/mcp-auth.json,.pi/agent/mcp-auth.json,\
    .mc/config.json,.modal.toml,.mozilla,.msmtprc,.mylogin.cnf,.netlify/config.json,.ngrok2/ngrok.yml,.oci,\
    .passwd-s3fs,.password-store,.pg_service.conf,.pi/agent/auth.json,.pub-cache/credentials.json,\
    .pulumi/credentials.json,.qwen/oauth_creds.json,.railway/config.json,.sentryclirc,.sfdx,\
    .snowflake/connections.toml,.snowsql/config,.subversion/auth,.supabase/access-token,.talos/config,.thunderbird,\
    .travis/config.yml,.wrangler/config,.yarnrc.yml,Library/Keychains,Library/Cookies,\
    Library/Preferences/.wrangler/config,Library/Preferences/netlify/config.json,\
    Library/Application Support/com.vercel.cli/auth.json,Library/Application Support/doctl,\
    Library/Application Support/pypoetry/auth.toml,Library/Application Support/sops,\
    Library/Application Support/Google/Chrome,Library/Application Support/Chromium,\
    Library/Application Support/BraveSoftware,Library/Application Support/Microsoft Edge,\
    Library/Application Support/Firefox";

/// The same below `~/.config`, or wherever `XDG_CONFIG_HOME` points.
pub const IN_CONFIG: &str = ".wrangler/config,age,argocd/config,composer/auth.json,configstore/firebase-tools.json,\
    containers/auth.json,cursor/auth.json,dart/pub-credentials.json,doctl,gcloud,gh/hosts.yml,git/credentials,\
    github-copilot,glab-cli,hcloud/cli.toml,helm/registry/config.json,helm/repositories.yaml,hub,linode-cli,\
    netlify/config.json,ngrok/ngrok.yml,op,openstack/clouds.yaml,pypoetry/auth.toml,rclone,scw/config.yaml,sops,\
    stripe/config.toml,tea/config.yml,mozilla,google-chrome,chromium,BraveSoftware,microsoft-edge,vivaldi,opera";

/// Checks a path without knowing where it starts. So a path of the home folder counts at any depth, and so does a
/// folder with a listed name.
#[allow(dead_code, reason = "`protect-paths` has a matcher of its own, which also takes globs")]
pub fn is_listed(path: &str) -> bool {
    let lower = path.to_ascii_lowercase();
    let parts: Vec<&str> = lower.split('/').collect();
    (0..parts.len()).any(|start| {
        let starts_with = |pattern: &str| {
            let mut names = parts[start..].iter();
            pattern.split('/').all(|part| names.next().is_some_and(|name| matches(part, name)))
        };
        SECRETS.split(' ').any(|pattern| starts_with(pattern.trim_start_matches("~/")))
            && !NOT_SECRETS.split(' ').any(starts_with)
    })
}

/// Whether a file's name is that of an env file, and not of a template for one.
#[allow(dead_code, reason = "only the guards use it")]
pub fn is_env_file(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    (lower.starts_with(".env") || lower.ends_with(".env") || lower.starts_with(".dev.vars"))
        && is_listed(name)
}

/// Checks a path that starts at the home folder.
#[allow(dead_code, reason = "`protect-paths` has a matcher of its own, which also takes globs")]
pub fn is_listed_in_home(path: &str) -> bool {
    let is_below = |list: &str, path: &str| {
        list.split(',').any(|listed| {
            let split = path.split_at_checked(listed.len());
            split.is_some_and(|(start, rest)| {
                start.eq_ignore_ascii_case(listed) && (rest.is_empty() || rest.starts_with('/'))
            })
        })
    };
    is_listed(path)
        || is_below(IN_HOME, path)
        || path.strip_prefix(".config/").is_some_and(|rest| is_below(IN_CONFIG, rest))
}

/// Checks whether the name of a `.pem` or `.key` file says that it holds only certificates or a public key, as
/// `fullchain.pem` and `jwt.pub.key` do. A name cannot prove that, so the jail and the `read` grant do not go by it.
#[allow(dead_code, reason = "only the bundled hooks use it")]
pub fn is_public_key_file(name: &str) -> bool {
    const PUBLIC: &str = "pub public pubkey publickey";
    const CERTIFICATES: &str = "ca cacert cacerts cert certs certificate certificates chain crl crt csr dhparam \
        dhparams fullchain intermediate issuer rootca roots";
    let lower = name.to_ascii_lowercase();
    let Some((stem, ending @ ("pem" | "key"))) = lower.rsplit_once('.') else { return false };
    let words = stem.split(['-', '_', '.']).map(|word| word.trim_end_matches(|c: char| c.is_ascii_digit()));
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    let among = |word: &str, list: &str| list.split(' ').any(|item| item == word);
    // Only the end says what the file is: `public-subnet.pem` is the private key for a public subnet.
    let (start, is_public) = match &words[..] {
        [start @ .., last, "key"] | [start @ .., last] if among(last, PUBLIC) => (start, true),
        [start @ .., last, "bundle"] => (start, ending == "pem" && among(last, "ca cert global root trust")),
        [start @ .., last] => (start, ending == "pem" && among(last, CERTIFICATES)),
        [] => return false,
    };
    let may_be_private =
        |word: &&str| ["key", "priv", "secret", "combined"].iter().any(|sign| word.contains(sign));
    is_public && !start.iter().any(may_be_private) && !stem.contains(['*', '?', '['])
}

/// Matches a pattern in which `*` stands for any text.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, more)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = more.rsplit_once('*').unwrap_or(("", more));
    let inside = name.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    inside.is_some_and(|inside| {
        middle.split('*').try_fold(inside, |rest, part| Some(rest.split_once(part)?.1)).is_some()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_of_an_env_file_is_no_secret_under_any_usual_spelling() {
        let templates = ".env.sample .env.dist .env-dist .env.local.example .env.example.local example.env \
            .env-example .env_template .example.env api.sample.env .env.tpl .env.j2 .env.default .ENV.Example \
            .envrc.sample .dev.vars.example example.prod.env .env.local.dist env.example .env.d.ts";
        templates.split(' ').for_each(|name| assert!(!is_listed(name), "{name}"));
        let secrets = ".env .env.local .env.test .env.sampler .env.distributed prod.env example-app.env \
            .dev.vars.staging .env.example/.env";
        secrets.split(' ').for_each(|name| assert!(is_listed(name), "{name}"));
    }

    #[test]
    fn only_a_name_that_ends_by_saying_so_is_public() {
        let public = "fullchain.pem cert1.pem public.pem ca.pem rootCA.pem server-cert.pem tls.crt.pem \
            ca-bundle.pem public_key.pem jwt.pub.pem oauth-public.key dhparam.pem";
        public.split(' ').for_each(|name| assert!(is_public_key_file(name) && is_listed(name), "{name}"));
        let doubtful = "key.pem privkey.pem server.pem bundle.pem ca-key.pem cert-key.pem key-and-cert.pem ca.key \
            cert.key public-subnet.pem private_public.pem combined-cert.pem cert.p12 *.cert.pem .pem";
        doubtful.split(' ').for_each(|name| assert!(!is_public_key_file(name), "{name}"));
    }

    #[test]
    fn a_credential_of_the_home_folder_counts_only_there() {
        for path in [".yarnrc.yml", ".config/op/config", ".config/hub", "library/keychains/login.keychain-db"]
        {
            assert!(is_listed_in_home(path) && !is_listed(path), "{path}");
        }
        assert!(!is_listed_in_home(".config/opener") && !is_listed_in_home("work/.yarnrc.yml"));
    }
}
