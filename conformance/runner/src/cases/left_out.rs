//! The parts of the API that Ferrule leaves out. A device must deny them, and refuse them.

use ferrule_abi::*;
use ferrule_kernels::programs;

use super::case::Case;
use super::helpers::cases;
use super::image::{FLOATS, square};
use crate::api::codes::UNSUPPORTED_FEATURE;
use crate::api::{
    Call, Test, call, refuses, slot, target, urBindlessImagesFreeMappedLinearMemoryExp,
    urBindlessImagesImportExternalMemoryExp, urBindlessImagesImportExternalSemaphoreExp,
    urBindlessImagesMapExternalArrayExp, urBindlessImagesMapExternalLinearMemoryExp,
    urBindlessImagesReleaseExternalMemoryExp, urBindlessImagesReleaseExternalSemaphoreExp,
    urBindlessImagesSignalExternalSemaphoreExp, urBindlessImagesSupportsImportingHandleTypeExp,
    urBindlessImagesWaitExternalSemaphoreExp, urEnqueueReadHostPipe, urEnqueueWriteHostPipe,
    urMemoryExportAllocExportableMemoryExp, urMemoryExportExportMemoryHandleExp,
    urMemoryExportFreeExportableMemoryExp,
};

pub const CASES: &[Case] = cases![host_pipes, external_memory, external_semaphores, memory_export];

fn host_pipes(t: &Test) {
    assert!(!t.says(UR_DEVICE_INFO_HOST_PIPE_READ_WRITE_SUPPORT));
    let (queue, program, mut data) = (t.queue(), t.program(&programs::BASIC), [0_u32]);
    let data = target(&mut data);
    queue
        .on(call!(urEnqueueReadHostPipe { hProgram: &program, pipe_symbol: c"pipe", pDst: data, size: 4 }))
        .unsupported();
    queue
        .on(call!(urEnqueueWriteHostPipe { hProgram: &program, pipe_symbol: c"pipe", pSrc: data, size: 4 }))
        .unsupported();
}

/// No such handle can be made, so this stands for one. It is a live object, in case a layer looks.
fn any_handle<T>(t: &Test) -> *mut T {
    t.context.0.cast()
}

fn external_memory(t: &Test) {
    assert!(!t.says(UR_DEVICE_INFO_EXTERNAL_MEMORY_IMPORT_SUPPORT_EXP));
    let answer = slot::<ur_bool_t>();
    let ask =
        call!(urBindlessImagesSupportsImportingHandleTypeExp { hDevice: t.device, pSupportedRet: &answer });
    assert!(!ask.ok_if_supported() || ask.strict().ok_if_supported() && answer.get() == 0);
    let import = t.at(call!(urBindlessImagesImportExternalMemoryExp { size: 4096 }));
    refuses!(import, UNSUPPORTED_FEATURE, pExternalMemDesc = &slot(), phExternalMem = &slot());

    let memory: ur_exp_external_mem_handle_t = any_handle(t);
    let array =
        t.at(call!(urBindlessImagesMapExternalArrayExp { hExternalMem: memory, pImageFormat: &FLOATS }));
    refuses!(array, UNSUPPORTED_FEATURE, pImageDesc = &square(), phImageMem = &slot());
    t.at(call!(urBindlessImagesMapExternalLinearMemoryExp {
        size: 4096,
        hExternalMem: memory,
        ppRetMem: &slot()
    }))
    .unsupported();
    t.at(call!(urBindlessImagesReleaseExternalMemoryExp { hExternalMem: memory })).unsupported();
    t.at(call!(urBindlessImagesFreeMappedLinearMemoryExp { pMem: &t.zeros::<u32>(1) })).unsupported();
}

fn external_semaphores(t: &Test) {
    assert!(!t.says(UR_DEVICE_INFO_EXTERNAL_SEMAPHORE_IMPORT_SUPPORT_EXP));
    let import = t.at(urBindlessImagesImportExternalSemaphoreExp::default());
    refuses!(import, UNSUPPORTED_FEATURE, pExternalSemaphoreDesc = &slot(), phExternalSemaphore = &slot());
    let (queue, semaphore): (_, ur_exp_external_semaphore_handle_t) = (t.queue(), any_handle(t));
    queue.on(call!(urBindlessImagesWaitExternalSemaphoreExp { hSemaphore: semaphore })).unsupported();
    queue.on(call!(urBindlessImagesSignalExternalSemaphoreExp { hSemaphore: semaphore })).unsupported();
    t.at(call!(urBindlessImagesReleaseExternalSemaphoreExp { hExternalSemaphore: semaphore })).unsupported();
}

fn memory_export(t: &Test) {
    assert!(!t.says(UR_DEVICE_INFO_MEMORY_EXPORT_EXPORTABLE_DEVICE_MEM_EXP));
    let memory = t.zeros::<u32>(1);
    t.at(call!(urMemoryExportAllocExportableMemoryExp { size: 4096, ppMem: &slot() })).unsupported();
    t.at(call!(urMemoryExportExportMemoryHandleExp { pMem: &memory, pMemHandleRet: target(&mut [0_u64]) }))
        .unsupported();
    t.at(call!(urMemoryExportFreeExportableMemoryExp { pMem: &memory })).unsupported();
}
