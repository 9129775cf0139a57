//! The handles that the caller has been given, and its references to them.

use std::collections::HashMap;

use ferrule_abi::entries::{
    ADAPTER, COMMAND, CONTEXT, DEVICE, HandleKind, KERNEL, MEMORY, Owner, PLATFORM, POOL, PROGRAM, QUEUE,
    SAMPLER,
};
use ferrule_abi::*;

use super::fault::Fault;
use super::leaks::{CallSite, Leak};
use crate::call::Call;
use crate::entry::Role;

/// A released handle keeps its record until the adapter uses its address again.
#[derive(Default)]
pub struct Objects(HashMap<usize, Object>);

struct Object {
    kind: &'static HandleKind,
    references: u64,
    /// The runtime holds it too, so it may be used without a reference.
    is_borrowed: bool,
    owners: Owners,
    /// A buffer's size.
    bytes: Option<usize>,
    /// `None` if it cannot be the caller's leak.
    call_site: Option<CallSite>,
}

/// What a handle belongs to, where that is known.
#[derive(Clone, Copy, Default)]
pub struct Owners {
    pub adapter: Option<usize>,
    pub context: Option<usize>,
}

impl Object {
    fn is_released(&self) -> bool {
        self.references == 0 && !self.is_borrowed
    }
}

/// One handle among a call's arguments.
struct HandleArgument {
    name: &'static str,
    /// Its place in a list, and the member of that item.
    item: Option<(usize, &'static str)>,
    kind: &'static HandleKind,
    handle: usize,
}

impl HandleArgument {
    fn fault(&self, code: ur_result_t, problem: impl std::fmt::Display) -> Fault {
        let item = self.item.map(|(index, member)| format!("[{index}]{member}")).unwrap_or_default();
        Fault { code, reason: format!("{}{item} ({:#x}) {problem}", self.name, self.handle) }
    }
}

impl Objects {
    /// A call that may go ahead can still deserve a warning.
    pub fn check(&self, call: &Call) -> Result<Option<String>, Fault> {
        // One wait may cover events of any contexts.
        let may_mix = call.entry.name == "urEventWait";
        let (mut first_adapter, mut first_context, mut warning) = (None, None, None);
        for used in uses(call) {
            let (invalid, noun) = (used.kind.invalid, used.kind.noun);
            let object = match self.0.get(&used.handle) {
                Some(object) => object,
                // The loader lists the devices of platforms that the caller has not asked for.
                None if call.entry.name == "urDeviceGet" => continue,
                None => {
                    return Err(used.fault(invalid, format_args!("is no {noun} that the runtime gave out")));
                }
            };
            if object.kind != used.kind {
                let actual = object.kind.noun;
                return Err(
                    used.fault(invalid, format_args!("has the wrong type: {actual} instead of {noun}"))
                );
            }
            if object.is_released() {
                return Err(used.fault(invalid, "has been released"));
            }
            if object.kind.owner == Owner::Caller
                && object.references == 0
                && released_by(call) == Some(used.handle)
            {
                return Err(used.fault(invalid, "is released more often than it was made or retained"));
            }
            if may_mix {
                continue;
            }
            if let Some(other) = differs(&mut first_adapter, object.owners.adapter, used.name) {
                return Err(used.fault(invalid, format_args!("belongs to another adapter than {other}")));
            }
            if let Some(other) = differs(&mut first_context, object.owners.context, used.name) {
                let problem = format_args!("belongs to another context than {other}");
                let fault = used.fault(UR_RESULT_ERROR_INVALID_CONTEXT, problem);
                // Some adapters serve these across contexts, though the specification does not ask it.
                if used.name != "phEventWaitList" && call.entry.name != "urEnqueueMemBufferCopy" {
                    return Err(fault);
                }
                warning.get_or_insert(fault.reason);
            }
        }
        Ok(warning)
    }

    /// The adapter and the context that a call works in.
    pub fn owners(&self, call: &Call) -> Owners {
        let handles = call.params().filter_map(|(index, _)| call.handles_in(index).first());
        handles.filter_map(|handle| self.0.get(handle)).fold(Owners::default(), |found, object| Owners {
            adapter: found.adapter.or(object.owners.adapter),
            context: found.context.or(object.owners.context),
        })
    }

    /// Whether `handle` is a context or a pool that has been released.
    pub fn is_released_allocator(&self, handle: usize) -> bool {
        self.0
            .get(&handle)
            .is_some_and(|object| object.is_released() && [CONTEXT, POOL].contains(&object.kind))
    }

    pub fn buffer_size(&self, handle: usize) -> Option<usize> {
        self.0.get(&handle).filter(|object| !object.is_released())?.bytes
    }

    /// Drops the reference that `call` gives up, if any, and returns its handle.
    pub fn release(&mut self, call: &Call) -> Option<usize> {
        let handle = released_by(call)?;
        let object = self.0.get_mut(&handle).filter(|object| object.references > 0)?;
        object.references -= 1;
        Some(handle)
    }

    pub fn retain(&mut self, handle: usize) {
        if let Some(object) = self.0.get_mut(&handle).filter(|object| object.kind.owner == Owner::Caller) {
            object.references += 1;
        }
    }

    pub fn disown(&mut self, handle: usize) {
        self.0.entry(handle).and_modify(|object| object.call_site = None);
    }

    /// Notes the references and handles that a successful call has given the caller.
    pub fn record(
        &mut self,
        call: &Call,
        owners: Owners,
        answer: Option<(usize, &'static HandleKind)>,
        call_site: &CallSite,
    ) {
        if call.entry.name.contains("Retain") {
            self.retain(call.word(0));
        }
        for (index, param) in call.params() {
            let (Role::HandleOut(kind) | Role::HandlesOut(kind)) = param.role else { continue };
            let is_borrowed = kind.owner == Owner::Runtime || call.entry.name.contains("Get");
            for &handle in call.outputs(index).iter().filter(|&&handle| handle != 0) {
                let object = self.add(handle, kind, owners, is_borrowed);
                if !is_borrowed {
                    object.references += 1;
                    object.call_site = Some(call_site.clone());
                    object.bytes = buffer_size(call);
                }
            }
        }
        if let Some((index, kind)) = answer {
            // SAFETY: the query has put handles in its value, and their size in the parameter after.
            let handles: &[usize] = unsafe {
                let size = call
                    .items::<usize>(index + 1, 1)
                    .first()
                    .map_or(0, |&size| size.min(call.word(index - 1)));
                call.items(index, size / size_of::<usize>())
            };
            for &handle in handles.iter().filter(|&&handle| handle != 0) {
                self.add(handle, kind, owners, true);
            }
        }
    }

    /// The record of `handle`, which is a new one unless the caller holds that object already.
    fn add(
        &mut self,
        handle: usize,
        kind: &'static HandleKind,
        owners: Owners,
        is_borrowed: bool,
    ) -> &mut Object {
        let adapter = if kind == ADAPTER { Some(handle) } else { owners.adapter };
        let context = if kind == CONTEXT { Some(handle) } else { owners.context };
        let owners =
            Owners { adapter, context: context.filter(|_| kind.owner == Owner::Caller || kind == COMMAND) };
        let new = || Object { kind, references: 0, is_borrowed, owners, bytes: None, call_site: None };
        let object = self.0.entry(handle).or_insert_with(new);
        if object.references == 0 || object.kind != kind {
            *object = new();
        }
        object
    }

    pub fn take_leaks(&mut self) -> Vec<Leak> {
        let held = self.0.iter_mut().filter(|(_, object)| object.references > 0);
        held.filter_map(|(&address, object)| {
            Some(Leak {
                noun: object.kind.noun,
                address,
                bytes: object.bytes,
                call_site: object.call_site.take()?,
            })
        })
        .collect()
    }
}

/// The name of the `first` argument with a known owner, if that owner is not `owner`.
fn differs(
    first: &mut Option<(usize, &'static str)>,
    owner: Option<usize>,
    name: &'static str,
) -> Option<&'static str> {
    let (expected, other) = *first.get_or_insert((owner?, name));
    (owner? != expected).then_some(other)
}

/// The handle whose reference `call` gives up.
fn released_by(call: &Call) -> Option<usize> {
    let (last, param) = call.params().last()?;
    let gives_up = ["Release", "Destroy"].iter().any(|verb| call.entry.name.contains(verb));
    (gives_up && matches!(param.role, Role::Handle(_))).then(|| call.word(last))
}

/// The size of the buffer that `call` makes.
fn buffer_size(call: &Call) -> Option<usize> {
    if let Some(index) = call.entry.find(&["pRegion"]) {
        // SAFETY: the parameter's type.
        return unsafe { call.items::<ur_buffer_region_t>(index, 1) }.first().map(|region| region.size);
    }
    call.named(&["size"]).filter(|_| call.entry.name.ends_with("Create"))
}

/// The place of the value, and the type of its handles, if `call` is a query that answers with some.
pub fn handles_in_answer(call: &Call) -> Option<(usize, &'static HandleKind)> {
    let (query, value) = (call.entry.find(&["propName"])?, call.entry.find(&["pPropValue"])?);
    let Role::Enum(known) = call.entry.params[query].role else { return None };
    let kind = match (known.describe)(call.word(query) as u32).split_once("_INFO_")?.1 {
        "ADAPTER" => ADAPTER,
        "PLATFORM" => PLATFORM,
        "DEVICE" | "DEVICES" | "PARENT_DEVICE" | "COMPONENT_DEVICES" | "COMPOSITE_DEVICE" => DEVICE,
        "CONTEXT" => CONTEXT,
        "COMMAND_QUEUE" | "DEVICE_DEFAULT" => QUEUE,
        "PROGRAM" => PROGRAM,
        "POOL" => POOL,
        _ => return None,
    };
    let is_sized_query = call.entry.find(&["propSize"]) == Some(value - 1);
    (is_sized_query && call.word(value) != 0).then_some((value, kind))
}

/// The handles that `call` brings, but for null ones.
fn uses(call: &Call) -> Vec<HandleArgument> {
    let mut uses = Vec::new();
    for (index, param) in call.params() {
        let mut add = |item, kind, handle| uses.push(HandleArgument { name: param.name, item, kind, handle });
        match (param.role, param.name) {
            (Role::Handle(kind), _) => add(None, kind, call.word(index)),
            (Role::Handles(kind), _) => {
                for (at, &handle) in call.handles_in(index).iter().enumerate() {
                    add(Some((at, "")), kind, handle);
                }
            }
            // SAFETY: the parameter's type, with its count before it. `kind` says which member is set.
            (_, "pArgs") => unsafe {
                for (at, arg) in
                    call.items::<ferrule_kernel_arg_t>(index, call.word(index - 1)).iter().enumerate()
                {
                    if arg.kind == FERRULE_KERNEL_ARG_MEMORY {
                        add(Some((at, "")), MEMORY, arg.value.memory.hMem.addr());
                    } else if arg.kind == FERRULE_KERNEL_ARG_SAMPLER {
                        add(Some((at, "")), SAMPLER, arg.value.sampler.addr());
                    }
                }
            },
            // SAFETY: the parameter's type, with its count before it, as each list in it has too.
            (_, "pUpdateKernelLaunch") => unsafe {
                type Update = ur_exp_command_buffer_update_kernel_launch_desc_t;
                for (at, update) in call.items::<Update>(index, call.word(index - 1)).iter().enumerate() {
                    add(Some((at, ".hCommand")), COMMAND, update.hCommand.addr());
                    add(Some((at, ".hNewKernel")), KERNEL, update.hNewKernel.addr());
                    let list = update.pNewMemObjArgList;
                    for arg in (0..update.numNewMemObjArgs as usize).take_while(|_| !list.is_null()) {
                        add(Some((at, ".pNewMemObjArgList")), MEMORY, (*list.add(arg)).hNewMemObjArg.addr());
                    }
                }
            },
            _ => {}
        }
    }
    uses.retain(|used| used.handle != 0);
    uses
}
