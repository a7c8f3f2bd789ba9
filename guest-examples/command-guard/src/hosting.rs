//! Harm to what runs or is kept elsewhere: clouds, hosting services and package registries.

use shell_effects::{Args, Step, path, text::among};

use crate::system::{is_one_of, is_rehearsal};

/// Programs whose subcommands are nouns and a verb, such as `fly volumes destroy` or `aws eks delete-cluster`.
const CLOUDS: &str = "aws gcloud az azd doctl hcloud linode vultr scw oci ibmcloud civo exo openstack ovhcloud aliyun \
    fly flyctl heroku vercel netlify ntl railway render koyeb northflank dokku cf platform upsun scalingo clever \
    wrangler firebase supabase appwrite convex turso neon neonctl pscale atlas upstash xata ccloud avn influx \
    confluent databricks snow modal eksctl kops rosa amplify eb copilot sam serverless sls sst argocd velero";

const DESTROYING_VERBS: &str = "delete destroy terminate purge drop wipe remove rm del teardown deletion";

/// After one of these, a destroying verb is only a name or a value.
const OTHER_VERBS: &str = "list ls get show describe create add set put update deploy run exec execute invoke \
    query tail shell ssh open search help login cp mv sync upload download push pull start stop restart init dev build";

/// What is easily made again, or is a single record.
const MINOR_NOUNS: &str = "tag label alias cache config configuration context profile env variable var setting \
    session pod job task message item object blob file key rule policy permission binding member collaborator access \
    hook webhook trigger alarm plugin extension component layer token cors lifecycle route record subscription \
    channel buildpack drain cert local telemetry completion";

/// Options before a subcommand that take a value.
const CLOUD_OPTIONS: &str = "a g o p r t app region profile project output account subscription context config token \
    scope team org zone endpoint-url";

/// Programs that have their own grammar. See [`is_one_of`].
const RESOURCES: &[(&str, &str)] = &[
    ("terraform tofu terragrunt pulumi cdk cdktf", "destroy, apply -destroy, apply --destroy, stack rm"),
    ("pulumi railway", "down"),
    ("helm helmfile", "uninstall, delete, destroy"),
    ("docker", "stack rm, service rm"),
    ("nomad", "stop -purge, volume delete"),
    ("aws", "s3 rb --force, s3 rm --recursive"),
    ("gcloud supabase", "storage rm -r, storage rm -R, storage rm --recursive"),
    ("gsutil", "rm -r, rm -R, rm -rf, rm -fr"),
    (
        "s3cmd s5cmd mc mcli azcopy b2",
        "rb --force, rb --recursive, rm --recursive*, remove --recursive*, rm -r, del -r, del --recursive",
    ),
    ("rclone", "purge, delete"),
    ("bq", "rm"),
    ("kafka-topics kafka-topics.sh", "--delete"),
    ("vault", "kv destroy, kv metadata delete, secrets disable"),
    ("hf huggingface-cli", "repo delete"),
    ("pscale neon neonctl", "reset"),
];

const KUBERNETES_KINDS: &str = "namespace ns pvc pv persistentvolume persistentvolumeclaim statefulset sts deployment \
    deploy service svc crd customresourcedefinition node project all";

const UNPUBLISHING: &[(&str, &str)] = &[
    ("npm pnpm yarn bun vsce ovsx lerna", "unpublish"),
    ("cargo gem", "yank"),
    ("dotnet", "nuget delete"),
    ("nuget skopeo crane gcrane regctl oras cloudsmith", "delete"),
    ("pod", "trunk delete"),
    ("mix", "hex.publish --revert"),
    ("anaconda devpi", "remove"),
    ("conan", "remove -r, remove --remote*"),
    ("jf jfrog", "rt del, rt delete"),
];

/// The hosts that manage a service's resources.
const MANAGEMENT_APIS: &str = "api.digitalocean.com api.heroku.com api.vercel.com api.netlify.com api.machines.dev \
    api.cloudflare.com api.supabase.com api.hetzner.cloud api.linode.com api.render.com api.turso.tech \
    api.planetscale.com console.neon.tech management.azure.com";

pub fn harm(step: &Step) -> Option<&'static str> {
    let destroys = match step.program {
        "kubectl" | "oc" => deletes_kubernetes_resource(step),
        "gh" | "glab" => deletes_from_forge(step),
        "helm" if step.args.first().is_some_and(|first| first == "plugin") => false,
        "curl" => deletes_by_api(step),
        program => {
            let name = program.trim_end_matches("-cli").trim_end_matches("-tools");
            (among(name, CLOUDS) && deletes_cloud_resource(step)) || is_one_of(step, RESOURCES)
        }
    };
    if destroys {
        (!is_rehearsal(step) && !is_local(step)).then_some("destroys remote resources")
    } else {
        let unpublishes =
            is_one_of(step, UNPUBLISHING) && !step.args.iter().any(|arg| among(arg, "--undo run test help"));
        unpublishes.then_some("withdraws a published package")
    }
}

/// Whether the command is aimed at an emulator or a cluster on this machine.
fn is_local(step: &Step) -> bool {
    let args = Args::parse(step.args, "endpoint-url context kube-context");
    args.has("local")
        || args.values("endpoint-url").any(|url| among(host(url), "localhost 127.0.0.1"))
        || args.values("context kube-context").any(|name| {
            name.starts_with("kind-") || name.starts_with("k3d-") || among(name, "minikube docker-desktop")
        })
}

fn host(url: &str) -> &str {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    rest.split(['/', ':']).next().unwrap_or_default()
}

fn deletes_cloud_resource(step: &Step) -> bool {
    let operands = Args::parse(step.args, CLOUD_OPTIONS).operands;
    let mut noun = "";
    for (at, operand) in operands.iter().enumerate().take(6) {
        // `gcloud run` and `aws deploy` are services.
        let is_service = at == 0 && among(step.program, "aws gcloud az");
        let words: Vec<&str> = operand.split([':', '-']).collect();
        let verb = words.iter().position(|word| among(word, DESTROYING_VERBS));
        let has_other_verb = words[..verb.unwrap_or(words.len())].iter().any(|word| among(word, OTHER_VERBS));
        if (has_other_verb && !is_service) || operand.contains([' ', '/', '.']) {
            return false;
        }
        if let Some(verb) = verb {
            let noun = match words[..] {
                [.., last] if verb + 1 < words.len() => last,
                [.., before, _] => before,
                _ if noun.is_empty() => operands.get(at + 1).copied().unwrap_or_default(),
                _ => noun,
            };
            return !is_minor(operands[0], operand, noun);
        }
        noun = words.last().copied().unwrap_or_default();
    }
    false
}

fn is_minor(service: &str, verb: &str, noun: &str) -> bool {
    match (service, noun) {
        _ if verb.starts_with("remove-") || verb.starts_with("cancel-") => true,
        // Without its key, data is locked away for good.
        ("kms" | "keyvault", "key" | "deletion") | ("elasticache", "cache") | (_, "objects") => false,
        ("logs", "stream") | ("cdn" | "afd", "endpoint") => true,
        // `RESOURCES` knows when these take more than one file.
        (_, "s3" | "storage") => verb == "rm",
        _ => among(noun, MINOR_NOUNS) || among(noun.trim_end_matches('s'), MINOR_NOUNS),
    }
}

fn deletes_kubernetes_resource(step: &Step) -> bool {
    let args = Args::parse(step.args, "n l f k o namespace context kubeconfig selector");
    let ["delete", targets @ ..] = &args.operands[..] else { return false };
    let is_major =
        |kind: &str| among(kind, KUBERNETES_KINDS) || among(kind.trim_end_matches('s'), KUBERNETES_KINDS);
    // Only the first is a list of kinds, but each may be `kind/name`.
    let mut kinds = targets.iter().enumerate().filter(|(at, target)| *at == 0 || target.contains('/'));
    args.has("all")
        || kinds
            .any(|(_, kinds)| kinds.split(',').filter_map(|kind| kind.split(['/', '.']).next()).any(is_major))
}

fn deletes_from_forge(step: &Step) -> bool {
    let args = Args::parse(step.args, "R X f F H repo method field raw-field header");
    match args.operands[..] {
        ["repo" | "release" | "issue" | "project" | "gist", "delete", ..] => true,
        ["api", endpoint, ..]
            if args.value("X method").is_some_and(|method| method.eq_ignore_ascii_case("delete")) =>
        {
            let parts: Vec<&str> = path::parts(endpoint).collect();
            matches!(parts[..], ["repos", _, _] | ["repos", _, _, "releases", _] | ["orgs" | "projects", _])
                || parts.contains(&"packages")
        }
        _ => false,
    }
}

fn deletes_by_api(step: &Step) -> bool {
    let args = Args::parse(step.args, "X H d o u request header data");
    args.value("X request").is_some_and(|method| method.eq_ignore_ascii_case("delete"))
        && args.operands.iter().any(|url| among(host(url), MANAGEMENT_APIS))
}
