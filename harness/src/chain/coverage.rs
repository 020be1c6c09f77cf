//! Records which shader entry points were launched, from the runtime's `launch` tracing spans.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use opsmith::{BackendKind, Device};
use serde_json::Value;
use tracing::field::Field;
use tracing::span::{Attributes, Id};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

thread_local! {
    /// The seed of the chain that this thread is running.
    pub(super) static CURRENT_SEED: Cell<u64> = const { Cell::new(0) };
}

/// Maps each launched `"variant entry target"` key to the workgroup count and chain seed of its smallest launch.
#[derive(Clone, Default)]
pub struct Coverage(Arc<Mutex<BTreeMap<String, (u64, u64)>>>);

impl Coverage {
    /// Starts recording the launches of the entire process.
    pub fn record() -> Result<Self> {
        let coverage = Self::default();
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(coverage.clone()))?;
        Ok(coverage)
    }

    /// Whether `entry` of `variant` was launched since the last [`clear`](Self::clear): on CUDA if `on_cuda`, otherwise
    /// on wgpu.
    pub fn has_run(&self, variant: &str, entry: &str, on_cuda: bool) -> bool {
        let launched = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        launched.keys().any(|key| key.starts_with(&format!("{variant} {entry} ")) && key.ends_with(" cuda") == on_cuda)
    }

    /// Discards the recorded launches, so that the coverage of one device does not count for the next.
    pub fn clear(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    /// The seeds of a few small chains that cover every launched entry point, for slow tools such as sanitizers.
    pub fn get_covering_seeds(&self) -> BTreeSet<u64> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).values().map(|&(_, seed)| seed).collect()
    }

    /// Returns the number of entry points that `manifest` lists for `device`, and the keys of those never launched.
    pub fn find_uncovered(&self, manifest: &Value, device: &Device) -> (usize, Vec<String>) {
        fn iter_array<'a>(parent: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
            parent[key].as_array().into_iter().flatten()
        }
        let to_string = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (target, mut entry_keys) = (get_target(device), Vec::new());
        for variant in iter_array(manifest, "ops").flat_map(|op| iter_array(op, "variants")) {
            let find_shader = |target: &str| iter_array(variant, "shaders").find(|shader| shader["target"] == target);
            if let Some(shader) = find_shader(target).or_else(|| find_shader("portable").filter(|_| target == "native"))
            {
                entry_keys.extend(
                    iter_array(shader, "entry_points")
                        .map(|entry| [&variant["name"], &entry["name"], &shader["target"]].map(to_string).join(" ")),
                );
            }
        }
        let launched = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        (entry_keys.len(), entry_keys.into_iter().filter(|entry| !launched.contains_key(entry)).collect())
    }
}

fn get_target(device: &Device) -> &'static str {
    match device.kind() {
        BackendKind::Cuda => "cuda",
        BackendKind::Wgpu if device.options().portable => "portable",
        BackendKind::Wgpu => "native",
    }
}

impl<S: tracing::Subscriber> Layer<S> for Coverage {
    fn on_new_span(&self, span: &Attributes<'_>, _: &Id, _: Context<'_, S>) {
        let (mut key_parts, mut workgroup_count) = (Vec::new(), 0);
        span.record(&mut |field: &Field, value: &dyn Debug| match field.name() {
            "kernel" | "entry" | "shader" => key_parts.push(format!("{value:?}").replace('"', "").to_lowercase()),
            "groups" => workgroup_count = format!("{value:?}").parse().unwrap_or(0),
            _ => {}
        });
        if workgroup_count > 0 {
            let (launch, mut launched) =
                ((workgroup_count, CURRENT_SEED.get()), self.0.lock().unwrap_or_else(PoisonError::into_inner));
            launched
                .entry(key_parts.join(" "))
                .and_modify(|smallest| *smallest = launch.min(*smallest))
                .or_insert(launch);
        }
    }
}
