//! The test programs, each in every form that the compiler can give it.

use std::ffi::CString;

use crate::HostKernel;
use crate::host_kernels::{
    ADD_TO_GLOBAL, ADDRESS, BOUNDED_SIZE, CALL_LINKED, CLUSTER_SIZE, EMPTY, FAULT, FETCH_BINDLESS, GRID_SUM,
    IDS_1D, IDS_2D, IDS_3D, INDIRECT, IOTA, LOCAL_LAYOUT, MEET, MIX, MULTIPROCESSOR, READ_FLOAT_IMAGE,
    READ_INT_IMAGE, READ_UINT_IMAGE, REQUIRED_SIZE, REVERSE, ROOT_BARRIER, SAMPLE_BINDLESS, SAMPLE_IMAGE,
    SCRATCH, SLOW_WRITE, SPECIALIZED, TILE, VALUES,
};

/// The forms of a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Image {
    Spirv,
    /// Text, without a final NUL. For sm_70, or sm_90 in `cluster`.
    Ptx,
    /// What libsycl gives a CUDA adapter: that PTX, compressed, and its cubin.
    Fatbin,
    /// What libsycl gives a HIP adapter: an offload bundle with a code object for each kind of AMD GPU.
    Amdgcn,
}

/// The value of one entry of program metadata.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Metadata {
    Number(u32),
    /// Begins with its length in bits, as a `u64`.
    Bytes(Vec<u8>),
}

/// Kernels that share an image.
#[derive(Debug)]
pub struct Program {
    pub name: &'static str,
    pub kernels: &'static [&'static HostKernel],
    images: &'static [(Image, &'static [u8])],
    /// As `sycl/dump.cpp` writes it.
    metadata: &'static str,
}

impl Program {
    pub fn image(&self, form: Image) -> Option<&'static [u8]> {
        self.images.iter().find(|(has, _)| *has == form).map(|(_, bytes)| *bytes)
    }

    /// The metadata that comes with every image but SPIR-V.
    pub fn metadata(&self) -> Vec<(CString, Metadata)> {
        let entry = |line| parse_entry(line).expect("the checked-in metadata is well formed");
        self.metadata.lines().map(entry).collect()
    }

    /// The metadata for a native CPU binary made of this program's host kernels.
    pub fn host_kernel_metadata(&self) -> Vec<(CString, Metadata)> {
        let per_group =
            self.kernels.iter().filter(|host_kernel| host_kernel.is_per_group()).map(|host_kernel| {
                let name = [host_kernel.name.to_bytes(), b"@per_work_group"].concat();
                (CString::new(name).expect("a name has no NUL"), Metadata::Number(1))
            });
        self.metadata().into_iter().chain(per_group).collect()
    }
}

fn parse_entry(line: &str) -> Option<(CString, Metadata)> {
    let (name, value) = line.split_once(' ')?;
    let value = match value.split_once(' ')? {
        ("u32", number) => Metadata::Number(number.parse().ok()?),
        (_, hex) => {
            let byte = |at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
            Metadata::Bytes((0..hex.len()).step_by(2).map(byte).collect::<Option<_>>()?)
        }
    };
    Some((CString::new(name).ok()?, value))
}

/// SPIR-V is made of words, and ELF readers expect their headers to be aligned.
#[repr(C, align(16))]
struct Aligned<Bytes: ?Sized>(Bytes);

macro_rules! programs {
    ($(
        $(#[$doc:meta])*
        $program:ident = $name:literal in [$($form:ident),+] $(with $metadata:literal)?: $($host_kernel:ident),*;
    )+) => {
        $(
            $(#[$doc])*
            pub static $program: Program = Program {
                name: $name,
                kernels: &[$(&$host_kernel),*],
                images: &[$((Image::$form, {
                    static BYTES: &Aligned<[u8]> =
                        &Aligned(*include_bytes!(concat!("../images/", $name, extension!($form))));
                    &BYTES.0
                })),+],
                metadata: concat!($(include_str!(concat!("../images/", $name, $metadata)))?),
            };
        )+
        pub static ALL: &[&Program] = &[$(&$program),+];
    };
}

#[rustfmt::skip]
macro_rules! extension {
    (Spirv) => { ".spv" };
    (Ptx) => { ".ptx" };
    (Fatbin) => { ".fatbin" };
    (Amdgcn) => { ".hipfb" };
}

programs! {
    /// What needs no optional feature.
    BASIC = "basic" in [Spirv, Ptx, Fatbin, Amdgcn] with ".metadata":
        EMPTY, IOTA, MIX, VALUES, ADDRESS, INDIRECT, IDS_1D, IDS_2D, IDS_3D, TILE, REVERSE, LOCAL_LAYOUT,
        SLOW_WRITE, MEET, GRID_SUM, MULTIPROCESSOR, REQUIRED_SIZE;
    /// Its SPIR-V would need an extension that only FPGA drivers have.
    BOUNDED = "bounded" in [Ptx, Fatbin, Amdgcn] with ".metadata": BOUNDED_SIZE;
    FEATURES = "features" in [Spirv, Ptx, Fatbin, Amdgcn]: ROOT_BARRIER, SPECIALIZED, SCRATCH, FAULT;
    GLOBALS = "globals" in [Spirv, Ptx, Fatbin, Amdgcn] with ".metadata": ADD_TO_GLOBAL;
    CLUSTER = "cluster" in [Ptx, Fatbin]: CLUSTER_SIZE;
    /// Needs the function that `CALLEE` exports.
    CALLER = "caller" in [Spirv]: CALL_LINKED;
    CALLEE = "callee" in [Spirv]: ;
    IMAGES = "images" in [Spirv, Ptx, Fatbin]: READ_FLOAT_IMAGE, READ_INT_IMAGE, READ_UINT_IMAGE, SAMPLE_IMAGE;
    BINDLESS = "bindless" in [Spirv, Ptx, Fatbin, Amdgcn]: FETCH_BINDLESS, SAMPLE_BINDLESS;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Param;

    /// The size of each parameter of a PTX entry.
    fn ptx_sizes(ptx: &str, name: &str) -> Vec<usize> {
        let (_, rest) = ptx.split_once(&format!(".entry {name}(")).expect(name);
        let params = rest.split_once(')').unwrap().0.split(',').filter(|param| !param.is_empty());
        let size = |param: &str| match param.trim().strip_suffix(']') {
            Some(array) => array.rsplit_once('[').unwrap().1.parse().unwrap(),
            None => param.split_whitespace().nth(1).unwrap()[2..].parse::<usize>().unwrap() / 8,
        };
        params.map(size).collect()
    }

    #[test]
    fn host_kernels_take_what_the_compiled_kernels_take() {
        for program in ALL {
            let Some(ptx) = program.image(Image::Ptx) else { continue };
            let ptx = str::from_utf8(ptx).unwrap();
            for host_kernel in program.kernels {
                let sizes = host_kernel.params.iter().map(|param| match param {
                    Param::Pointer | Param::Image => 8,
                    Param::Local | Param::Sampler => 4,
                    Param::Value(size) => *size,
                });
                let name = host_kernel.name.to_str().unwrap();
                assert_eq!(ptx_sizes(ptx, name), sizes.collect::<Vec<_>>(), "{name}");
            }
            let plain = |line: &&str| line.contains(".entry ") && !line.contains("_with_offset");
            assert_eq!(ptx.lines().filter(plain).count(), program.kernels.len(), "{}", program.name);
        }
    }

    #[test]
    fn every_image_names_every_kernel() {
        for program in ALL {
            for (form, bytes) in program.images {
                for name in program.kernels.iter().map(|host_kernel| host_kernel.name.to_bytes()) {
                    assert!(
                        bytes.windows(name.len()).any(|window| window == name),
                        "{} {form:?}",
                        program.name
                    );
                }
            }
        }
    }

    #[test]
    fn metadata_has_the_required_size() {
        let size = [96u32, 0, 8, 2, 1].map(u32::to_le_bytes).concat();
        let entry = (c"_ZTS12RequiredSize@reqd_work_group_size".into(), Metadata::Bytes(size));
        assert!(BASIC.metadata().contains(&entry));
    }
}
