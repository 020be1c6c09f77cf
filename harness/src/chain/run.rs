//! Runs a chain on a device, with no readback between its steps, and then checks each step.

use anyhow::{Context, Result, ensure};
use opsmith::wgpu::util::{BufferInitDescriptor, DeviceExt};
use opsmith::wgpu::{Backend, BufferUsages};
use opsmith::{Device, Tensor};

use super::{Chain, InputView};
use crate::case::Input;
use crate::host::HostTensor;
use crate::{compare, conformance, ops, reference};

impl Chain {
    /// Runs the chain on `device`, and returns an error if an output differs from the CPU reference.
    pub fn check(&self, device: &Device) -> Result<()> {
        let mut results: Vec<Vec<Tensor>> = Vec::new();
        for step in &self.steps {
            let mut inputs = step.case.inputs.try_map(|input| {
                if self.imports_inputs { import_input(input, device) } else { input.upload(device) }
            })?;
            if let Some((input_view, previous)) = step.input_view.zip(results.last()) {
                inputs.0.insert("a".into(), vec![input_view.apply_to_tensor(&previous[0])?]);
            }
            match ops::prepare(&step.case.op, &inputs, &step.case.args, device)?() {
                Err(error) if conformance::is_unsupported(&step.case, &error) => break,
                outputs => results.push(outputs?),
            }
        }

        // An output within its tolerance may still differ from the reference. In that case, the expected outputs of the
        // next step are recomputed from the actual output.
        let mut inexact_output: Option<HostTensor> = None;
        for (index, (step, outputs)) in self.steps.iter().zip(results).enumerate() {
            let is_view = matches!(step.case.op.as_str(), "split" | "chunk" | "unfold");
            ensure!(
                is_view || !outputs.iter().any(Tensor::is_wrapped),
                "an output of step {index} aliases an imported input buffer"
            );
            let actual = outputs.iter().map(HostTensor::read).collect::<opsmith::Result<Vec<_>>>()?;
            let recomputed = inexact_output.zip(step.input_view).map(|(previous, input_view)| {
                let mut case = step.case.clone();
                case.inputs
                    .0
                    .insert("a".into(), vec![Input { stored: input_view.apply_to_host(&previous), view: None }]);
                reference::evaluate(&case)
            });
            let recomputed = recomputed.transpose()?;
            let expected = recomputed.as_ref().unwrap_or(&step.expected);
            compare::check_outputs(&actual, &expected.outputs, expected.tolerance)
                .with_context(|| format!("step {index}"))?;
            inexact_output = actual.into_iter().next().filter(|first| *first != step.expected.outputs[0]);
        }
        Ok(())
    }
}

impl InputView {
    fn apply_to_tensor(self, tensor: &Tensor) -> opsmith::Result<Tensor> {
        match self {
            Self::Identity => Ok(tensor.clone()),
            Self::Transposed => tensor.transpose(0, -1),
            Self::Strided => tensor.slice(0, .., 2),
        }
    }
}

/// Uploads `input` to an exactly sized wgpu buffer, and imports that buffer. Falls back to a normal upload on CUDA and
/// on OpenGL, whose context needs a lock that only opsmith takes.
fn import_input(input: &Input, device: &Device) -> opsmith::Result<Tensor> {
    let Some((gpu, _)) = device.as_wgpu().filter(|(gpu, _)| gpu.adapter_info().backend != Backend::Gl) else {
        return input.upload(device);
    };
    let HostTensor { dtype, shape, bytes } = &input.stored;
    let buffer = gpu.create_buffer_init(&BufferInitDescriptor {
        label: None,
        contents: bytes,
        usage: BufferUsages::STORAGE | BufferUsages::COPY_SRC,
    });
    // SAFETY: no other code has a handle to `buffer`.
    input.apply_view(unsafe { Tensor::from_wgpu_buffer(&buffer, 0, shape, *dtype, device) }?)
}
