//! The tensor type.

mod async_read;
mod lineage;
mod transfer;
mod view_mut;
mod views;
mod wakeup;
mod writes;

use std::sync::Arc;

pub use async_read::Verdict;
use lineage::Lineage;
use view_mut::SavedView;
pub use view_mut::ViewMut;

use crate::core::device_errors::Status;
use crate::core::layout::{DimOrder, Layout};
use crate::core::shape::Shape;
use crate::core::storage::{Origin, Storage};
use crate::{DType, Device, Error, Result};

/// An array of up to eight dims on a [`Device`], or a strided view of such an array.
///
/// Methods that return a view launch no device work and never wait for the device.
///
/// Tensors have value semantics with copy-on-write. Clones and views are cheap and share the storage, but a `_mut`
/// method modifies only the tensor that it is called on: it first copies the elements unless the tensor [is
/// unique](Tensor::is_unique). Calling a `_mut` method on a view of a tensor that is still alive returns
/// [`Error::InvalidArgument`]. Use [`view_mut`](Tensor::view_mut) to write through a view.
pub struct Tensor {
    storage: Arc<Storage>,
    layout: Layout,
    dtype: DType,
    /// The device error status of the ops that this tensor depends on. `None` if none of them can have reported an
    /// error.
    status: Option<Arc<Status>>,
    lineage: Lineage,
    /// The layout and dtype to restore. Set while a [`ViewMut`] borrows the tensor.
    saved_view: Option<Box<SavedView>>,
}

impl Clone for Tensor {
    fn clone(&self) -> Self {
        self.share_storage(self.layout, self.lineage.clone())
    }
}

impl Tensor {
    /// Returns the size of each dim.
    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    /// Returns the stride of each dim, in elements.
    pub fn strides(&self) -> &[usize] {
        &self.layout.strides[..self.rank()]
    }

    /// Returns the offset of the first element in the storage, in elements.
    pub fn offset(&self) -> usize {
        self.layout.offset
    }

    /// Returns the number of dims.
    pub fn rank(&self) -> usize {
        self.shape().len()
    }

    /// Returns the number of elements.
    pub fn len(&self) -> usize {
        self.layout.shape.elements()
    }

    /// Returns `true` if any dim has size 0.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Returns the element type.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// Returns the device that stores the elements.
    pub fn device(&self) -> &Device {
        &self.storage.device
    }

    /// Returns `true` if the elements are stored in row-major order with no gaps.
    pub fn is_contiguous(&self) -> bool {
        self.layout.is_contiguous()
    }

    /// Returns `true` if no other tensor shares the storage and no two elements overlap in memory. A `_mut` method
    /// writes to a unique tensor in place.
    pub fn is_unique(&self) -> bool {
        Arc::strong_count(&self.storage) == 1 && !self.layout.may_overlap()
    }

    /// Returns `true` if the elements are stored in external memory that the caller owns. On such a tensor, a `_mut`
    /// method returns an error where it would otherwise copy the tensor.
    pub fn is_wrapped(&self) -> bool {
        matches!(self.storage.origin, Origin::Wrapped { .. })
    }

    /// Returns an error if any op that this tensor depends on detected an invalid index or value on the device. Waits
    /// for those ops, unless their status is already known.
    pub fn check(&self) -> Result<()> {
        self.verdict().wait()
    }

    /// Waits like [`check`](Self::check), then returns the device error and clears it from this tensor, so that the
    /// tensor can be read and used again. Clones, views and results that were created earlier keep the error.
    ///
    /// After a write with an invalid index, every update with a valid index has been applied. Elements that depend on
    /// an invalid index or value are unspecified.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let mut table = Tensor::zeros(&[3], DType::I32, &device)?;
    /// table.scatter_mut(0, &Tensor::from_slice(&[1, 3], &[2], &device)?, 5)?;
    /// assert_eq!(table.take_error().map(|error| error.kind()), Some(ErrorKind::IndexOutOfBounds));
    /// assert_eq!(table.to_vec::<i32>()?, [0, 5, 0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn take_error(&mut self) -> Option<Error> {
        let error = self.check().err();
        // If the wait itself failed, the status is unresolved and must be kept, since it may still report an error.
        self.status.take_if(|status| status.is_resolved());
        error
    }

    /// Creates a tensor filled with zeros. Does not wait for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// assert_eq!(Tensor::zeros(&[2], DType::I32, &device)?.to_vec::<i32>()?, [0, 0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn zeros(shape: &[usize], dtype: DType, device: &Device) -> Result<Self> {
        Self::allocate_zeroed("zeros", Shape::new("zeros", shape)?, dtype, device)
    }

    pub(crate) fn allocate_zeroed(op: &'static str, shape: Shape, dtype: DType, device: &Device) -> Result<Self> {
        let tensor = Self::allocate_uninit(op, shape, dtype, device)?;
        if !tensor.is_empty() {
            device.backend().zero(tensor.storage.buffer, tensor.storage.bytes as u64)?;
        }
        Ok(tensor)
    }

    pub(crate) fn allocate_uninit_1d(op: &'static str, len: usize, dtype: DType, device: &Device) -> Result<Self> {
        Self::allocate_uninit(op, Shape::new(op, &[len])?, dtype, device)
    }

    /// Allocates uninitialized pool memory. The caller must overwrite every element before a user can read the tensor.
    pub(crate) fn allocate_uninit(op: &'static str, shape: Shape, dtype: DType, device: &Device) -> Result<Self> {
        let storage = Storage::allocate(op, device, shape.elements().saturating_mul(dtype.size()))?;
        Ok(Self::from_storage(storage, shape, dtype))
    }

    /// Allocates two uninitialized `u32`s that the host can read with low latency. Kernels must not use atomics on
    /// them.
    pub(crate) fn allocate_mapped(op: &'static str, device: &Device) -> Result<Self> {
        let storage = Storage::allocate_mapped(op, device, 2 * size_of::<u32>())?;
        Ok(Self::from_storage(storage, Shape::new(op, &[2])?, DType::U32))
    }

    /// Creates a row-major tensor that starts at the first element of `storage`.
    pub(crate) fn from_storage(storage: Storage, shape: Shape, dtype: DType) -> Self {
        let layout = Layout { offset: storage.start_byte_offset() / dtype.size(), ..Layout::dense(shape) };
        Self { storage: Arc::new(storage), layout, dtype, status: None, lineage: Lineage::default(), saved_view: None }
    }

    fn share_storage(&self, layout: Layout, lineage: Lineage) -> Self {
        let (storage, status) = (self.storage.clone(), self.status.clone());
        Self { storage, layout, dtype: self.dtype, status, lineage, saved_view: None }
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    pub(crate) fn storage(&self) -> &Storage {
        &self.storage
    }

    /// Returns a view with the given `layout`, which must be within the bounds of the storage.
    pub(crate) fn view(&self, layout: Layout) -> Self {
        self.share_storage(layout, self.lineage.derive_view())
    }

    /// Reinterprets the storage with `dtype` and `layout`, which must be within its bounds. Unlike the result of
    /// [`view`](Self::view), the result can be unique.
    pub(crate) fn into_view(self, dtype: DType, layout: Layout) -> Self {
        Self { layout, dtype, ..self }
    }

    /// Whether the tensor is row-major at offset 0, so that element `i` is at index `i` of the buffer.
    pub(crate) fn is_dense_from_start(&self) -> bool {
        self.offset() == 0 && self.is_contiguous()
    }

    pub(crate) fn permute_by(&self, order: &DimOrder) -> Self {
        self.view(order.apply(&self.layout))
    }

    /// Undoes [`permute_by`](Self::permute_by).
    pub(crate) fn inverse_permute(self, order: &DimOrder) -> Self {
        if order.is_identity() { self } else { Self { layout: order.apply_inverse(&self.layout), ..self } }
    }

    /// Returns a row-major tensor of `shape` over a prefix of this tensor's storage. `shape` must have at most
    /// `self.len()` elements.
    pub(crate) fn truncate_to(mut self, shape: Shape) -> Self {
        self.truncate(shape);
        self
    }

    /// The in-place form of [`truncate_to`](Self::truncate_to).
    pub(crate) fn truncate(&mut self, shape: Shape) {
        debug_assert!(self.is_dense_from_start() && shape.elements() <= self.len());
        // The truncated elements may be uninitialized, so `as_strided` must not be able to address them.
        if let Some(storage) = Arc::get_mut(&mut self.storage) {
            storage.bytes = shape.elements() * self.dtype.size();
        }
        self.layout = Layout::dense(shape);
    }

    /// Waits for element `index` of this vector of `u32`.
    pub(crate) fn read_count(&self, op: &'static str, index: usize) -> Result<usize> {
        Ok(self.narrow_view(op, 0, index, 1)?.to_vec::<u32>()?[0] as usize)
    }

    /// Returns an empty tensor that shares this tensor's device error status. `shape` must have no elements.
    pub(crate) fn empty_like(&self, op: &'static str, shape: Shape, dtype: DType) -> Result<Self> {
        debug_assert_eq!(shape.elements(), 0);
        let mut empty = Self::allocate_uninit(op, shape, dtype, self.device())?;
        empty.status = self.status.clone();
        Ok(empty)
    }

    pub(crate) fn status(&self) -> &Option<Arc<Status>> {
        &self.status
    }

    pub(crate) fn set_status(&mut self, status: Option<Arc<Status>>) {
        debug_assert_eq!(Arc::strong_count(&self.storage), 1, "a tensor must be unique to be written");
        self.status = status;
    }
}
