//! The type of an object that a backend never makes.

use std::ops::Range;

use super::*;

#[derive(Debug)]
pub enum Unsupported {}

impl Object for Unsupported {}

impl Image for Unsupported {}

impl<B: Backend> Graph<B> for Unsupported {}

impl Buffer for Unsupported {
    fn sub_buffer(&self, _range: Range<usize>, _access: Access) -> Result<Self> {
        match *self {}
    }
}
