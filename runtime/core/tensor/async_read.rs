//! Non-blocking reads and device error checks.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use parking_lot::Mutex;

use super::wakeup::{Registration, wake_when};
use crate::backend::PendingRead;
use crate::core::device_errors::Status;
use crate::{Device, Element, Result, Tensor};

/// The deferred error status of a tensor: whether any op that it depends on detected an invalid index or value on the
/// device. It can be awaited, and does not keep any tensor alive.
#[derive(Clone)]
#[must_use = "device errors are not reported unless the `Verdict` is checked"]
pub struct Verdict {
    device: Device,
    status: Option<Arc<Status>>,
    registration: Option<Registration>,
}

impl Verdict {
    /// Returns the result, or `None` if the device has not finished yet. Does not block.
    pub fn try_get(&self) -> Option<Result<()>> {
        self.status
            .as_ref()
            .map_or(Some(Ok(())), |status| self.device.error_tracker().poll_status(&self.device, status))
    }

    /// Blocks until the result is available, and returns it.
    pub fn wait(&self) -> Result<()> {
        self.status.as_ref().map_or(Ok(()), |status| self.device.error_tracker().wait_for_status(&self.device, status))
    }

    /// Starts the readback of the error slots, so that one wait can cover it and another read.
    pub(crate) fn request_readback(self) -> Result<Self> {
        self.status.iter().try_for_each(|status| self.device.error_tracker().request_readback(&self.device, status))?;
        Ok(self)
    }
}

impl Future for Verdict {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        self.registration = None;
        if let Some(result) = self.try_get() {
            return Poll::Ready(result);
        }
        let verdict = self.clone();
        self.registration = Some(wake_when(move || verdict.try_get().is_some(), context.waker()));
        Poll::Pending
    }
}

impl std::fmt::Debug for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Verdict(on {})", self.device.kind())
    }
}

/// Resolves to `read` once `read.finish()` would not block.
async fn wait_for_read(read: Box<dyn PendingRead>) -> Box<dyn PendingRead> {
    let (shared_read, mut _registration) = (Arc::new(Mutex::new(Some(read))), None);
    poll_fn(move |context| {
        if let Some(read) = shared_read.lock().take_if(|read| read.is_complete()) {
            return Poll::Ready(read);
        }
        let polled_read = shared_read.clone();
        let is_ready = move || polled_read.lock().as_ref().is_none_or(|read| read.is_complete());
        _registration = Some(wake_when(is_ready, context.waker()));
        Poll::Pending
    })
    .await
}

impl Tensor {
    /// Returns a handle to the deferred result of [`check`](Self::check), to poll, wait for or await later. Does not
    /// wait for the device.
    pub fn verdict(&self) -> Verdict {
        Verdict { device: self.device().clone(), status: self.status.clone(), registration: None }
    }

    /// Asynchronous version of [`to_vec`](Self::to_vec) that works with any executor. The read is queued immediately,
    /// so later writes do not affect the result. The future is not woken until the device has finished.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let future = Tensor::arange(0, 3, 1, DType::I32, &device)?.to_vec_async::<i32>();
    /// assert_eq!(pollster::block_on(future)?, [0, 1, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn to_vec_async<T: Element>(&self) -> impl Future<Output = Result<Vec<T>>> + Send + use<T> {
        const OP: &str = "to_vec_async";
        let start_readbacks = |contiguous: Self| {
            let (device, element_size) = (contiguous.device(), contiguous.dtype.size());
            let verdict = contiguous.verdict().request_readback()?;
            let start_element_read = || {
                device.backend().start_read(
                    contiguous.storage.buffer,
                    contiguous.offset() * element_size,
                    contiguous.len() * element_size,
                )
            };
            let read = (!contiguous.is_empty()).then(|| device.retry_after_oom(start_element_read));
            Ok((verdict, read.transpose()?, contiguous.len()))
        };
        let readbacks = self.expect_element::<T>(OP).and_then(|()| self.to_contiguous(OP)).and_then(start_readbacks);
        async move {
            let (verdict, read, len) = readbacks?;
            let read = match read {
                Some(read) => Some(wait_for_read(read).await),
                None => None,
            };
            verdict.await?;
            let mut values: Vec<T::Raw> = super::transfer::allocate_host_vec(len);
            read.map_or(Ok(()), |read| read.finish(bytemuck::cast_slice_mut(&mut values)))?;
            Ok(values.into_iter().map(T::from_raw).collect())
        }
    }
}
