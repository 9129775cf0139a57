//! Devices.

use std::sync::atomic::Ordering::Relaxed;

use ferrule_abi::*;

use super::platform::count_down;
use crate::backend::{Backend, Description, Device as _, Features, Metadata, Object as _, Partition, Peer};
use crate::boundary::{Ignored, Listing, Offer, Offers, Reply};
use crate::model::{Adapter, DeviceRef, Handle, Out, Platform, wanted_targets};
use crate::{Result, bail};

pub fn urDeviceGet<B: Backend>(
    platform: &Handle<Platform<B>>,
    kind: ur_device_type_t,
    listing: Listing<ur_device_handle_t_>,
) -> Result {
    let all = platform.shown_devices().iter().copied();
    let devices: Vec<_> = match kind {
        UR_DEVICE_TYPE_ALL => all.collect(),
        UR_DEVICE_TYPE_DEFAULT => all.take(1).collect(),
        _ => all.filter(|device| device.description().kind == kind).collect(),
    };
    listing.strict()?.fill(&devices).map(drop)
}

pub fn urDeviceRetain<B: Backend>(device: DeviceRef<B>) -> Result {
    if device.parent.is_some() {
        device.references.fetch_add(1, Relaxed);
    }
    Ok(())
}

pub fn urDeviceRelease<B: Backend>(device: DeviceRef<B>) -> Result {
    if device.parent.is_some() { count_down(&device.references) } else { Ok(()) }
}

pub fn urDevicePartition<B: Backend>(
    device: DeviceRef<B>,
    how: Partition,
    listing: Listing<ur_device_handle_t_>,
) -> Result {
    listing.fill(&device.partition(how)?)?.iter().copied().try_for_each(urDeviceRetain)
}

pub fn urDeviceSelectBinary<B: Backend>(
    device: DeviceRef<B>,
    Offers(offers): Offers,
    out: Out<u32>,
) -> Result {
    let Description { name, targets, .. } = device.description();
    let first = |suits: &dyn Fn(&Offer) -> bool| {
        wanted_targets(device)
            .find_map(|wanted| offers.iter().position(|offer| offer.target == wanted && suits(offer)))
    };
    let suits =
        |image: &[u8]| offers.len() == 1 || device.raw.check_suits(image, &Metadata::default()).is_ok();
    // If none suits, the build of the first will say why.
    let Some(index) = first(&|offer| offer.image.is_none_or(suits)).or_else(|| first(&|_| true)) else {
        let offered: Vec<_> = offers.iter().map(|offer| offer.target).collect();
        bail!(
            UR_RESULT_ERROR_INVALID_BINARY,
            "{name} runs images for {targets:?}, and the program has only {offered:?}"
        );
    };
    out.set(index as u32)
}

pub fn urDeviceGetNativeHandle<B: Backend>(device: DeviceRef<B>, out: Out<ur_native_handle_t>) -> Result {
    out.set(device.raw.native()?)
}

pub fn urDeviceCreateWithNativeHandle<B: Backend>(
    native: ur_native_handle_t,
    adapter: &Handle<Adapter<B>>,
    _: Ignored,
    out: Out<ur_device_handle_t>,
) -> Result {
    // A backend with no native devices says so here.
    adapter.platforms()?[0].devices()[0].raw.native()?;
    let device = adapter.device_by_native(native)?;
    urDeviceRetain(device)?;
    out.set(device.as_raw())
}

pub fn urDeviceGetGlobalTimestamps<B: Backend>(
    device: DeviceRef<B>,
    on_device: Option<Out<u64>>,
    on_host: Option<Out<u64>>,
) -> Result {
    on_device.map_or(Ok(()), |out| out.set(device.raw.clock()?))?;
    on_host.map_or(Ok(()), |out| out.set(crate::host_clock()))
}

pub fn urUsmP2PEnablePeerAccessExp<B: Backend>(device: DeviceRef<B>, peer: DeviceRef<B>) -> Result {
    device.require(Features::PEER_ACCESS, "peer access")?;
    device.raw.set_peer_access(&peer.raw, true)
}

pub fn urUsmP2PDisablePeerAccessExp<B: Backend>(device: DeviceRef<B>, peer: DeviceRef<B>) -> Result {
    device.require(Features::PEER_ACCESS, "peer access")?;
    device.raw.set_peer_access(&peer.raw, false)
}

pub fn urUsmP2PPeerAccessGetInfoExp<B: Backend>(
    device: DeviceRef<B>,
    peer: DeviceRef<B>,
    query: ur_exp_peer_info_t,
    reply: Reply,
) -> Result {
    device.require(Features::PEER_ACCESS, "peer access")?;
    let Peer { access, atomics } = device.raw.peer(&peer.raw)?;
    reply.value(i32::from(if query == UR_EXP_PEER_INFO_UR_PEER_ACCESS_SUPPORT { access } else { atomics }))
}
