//! Sub-devices.

use std::collections::BTreeSet;

use ferrule_abi::*;
use ferrule_kernels::host_kernels::MULTIPROCESSOR;

use super::case::Case;
use super::cooperative::{COOPERATIVE, check_promise};
use super::features::Feature;
use super::helpers::{at_once, cases};
use crate::api::codes::{
    DEVICE_PARTITION_FAILED, INVALID_DEVICE_PARTITION_COUNT, INVALID_ENUMERATION, INVALID_NULL_POINTER,
    INVALID_VALUE, UNSUPPORTED_FEATURE,
};
use crate::api::{
    Call, Device, OUT_OF_ORDER, Owned, Test, call, context_of, copy, fill, last_error, listed, query,
    refuses, slot, urDevicePartition, word,
};

pub const CASES: &[Case] = cases![
    equally.needs(&EQUAL_PARTS),
    a_part_serves_several_threads.needs(&EQUAL_PARTS),
    by_counts.needs(&COUNTED_PARTS),
    by_affinity_domain.needs(&AFFINITY_PARTS),
    by_compute_slice.needs(&SLICES),
    refuses_bad_arguments,
];

type Kind = ur_device_partition_t;

const NEXT_DOMAIN: u32 = UR_DEVICE_AFFINITY_DOMAIN_FLAG_NEXT_PARTITIONABLE as u32;

macro_rules! ways {
    ($($feature:ident = $name:literal, $kind:ident($value:expr);)+) => {$(
        static $feature: Feature = Feature::new(
            $name,
            |t| splittable(t.device, $kind).is_some(),
            |t| assert_eq!(split(t.device, $kind, &[$value]).err(), Some(UNSUPPORTED_FEATURE.into()), "an unlisted way"),
        );
    )+};
}

ways! {
    EQUAL_PARTS = "partitioning equally", UR_DEVICE_PARTITION_EQUALLY(1);
    COUNTED_PARTS = "partitioning by counts", UR_DEVICE_PARTITION_BY_COUNTS(1);
    AFFINITY_PARTS = "partitioning by affinity domain", UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN(NEXT_DOMAIN);
    SLICES = "partitioning by compute slice", UR_DEVICE_PARTITION_BY_CSLICE(0);
}

fn units(device: ur_device_handle_t) -> u32 {
    query(device, UR_DEVICE_INFO_MAX_COMPUTE_UNITS).value()
}

fn lists(device: ur_device_handle_t, kind: Kind) -> bool {
    query(device, UR_DEVICE_INFO_SUPPORTED_PARTITIONS).list::<Raw<Kind>>().contains(&kind.into())
}

fn property(kind: Raw<Kind>, count: u32) -> ur_device_partition_property_t {
    ur_device_partition_property_t { r#type: kind, value: ur_device_partition_value_t { count } }
}

fn request(list: &[ur_device_partition_property_t]) -> ur_device_partition_properties_t {
    let stype = UR_STRUCTURE_TYPE_DEVICE_PARTITION_PROPERTIES;
    call!(ur_device_partition_properties_t { stype, pProperties: list.as_ptr(), PropCount: list.len() })
}

fn split(device: ur_device_handle_t, kind: Kind, values: &[u32]) -> Result<Vec<Device>, Status> {
    let list: Vec<_> = values.iter().map(|value| property(kind.into(), *value)).collect();
    let request = request(&list);
    let ask = call!(urDevicePartition { hDevice: device, pProperties: &request });
    call!(urDevicePartition { pNumDevicesRet: &slot(), ..ask }).status().into_result()?;
    let parts = listed(|room, list, total| urDevicePartition {
        NumDevices: room,
        phSubDevices: list,
        pNumDevicesRet: total,
        ..ask
    });
    Ok(parts.into_iter().map(Owned).collect())
}

/// The device if it can be split in this way. Slices may instead be one level down, in a card's tile.
fn splittable(device: ur_device_handle_t, kind: Kind) -> Option<Device> {
    if lists(device, kind) {
        return Some(Device::retained(device));
    }
    let has_tiles =
        kind == UR_DEVICE_PARTITION_BY_CSLICE && lists(device, UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN);
    let tiles =
        has_tiles.then(|| split(device, UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN, &[NEXT_DOMAIN]).ok())??;
    tiles.into_iter().find(|tile| lists(tile.0, kind))
}

/// The first of these requests that works. A device may have sizes that it cannot give, but must say so.
fn first_that_works(
    t: &Test,
    kind: Kind,
    requests: impl Iterator<Item = Vec<u32>>,
) -> (Vec<u32>, Vec<Device>) {
    let mut words = String::new();
    for values in requests {
        match split(t.device, kind, &values) {
            Ok(parts) => return (values, parts),
            Err(_) => words = last_error(),
        }
        assert_ne!(words, "", "{values:?} was refused without a word");
    }
    panic!("{kind:?} is listed, but no request works: {words}");
}

/// The multiprocessors that a device's work runs on, if the kernel can tell.
fn multiprocessors(t: &Test) -> BTreeSet<u32> {
    let groups = 4 * units(t.device) as usize;
    let (queue, out) = (t.queue(), t.zeros::<u32>(groups));
    queue.push(&t.launch(&MULTIPROCESSOR, &[(&out).into(), word(20_000)], &[groups]).groups_of(&[1]));
    queue.read(&out).into_iter().filter(|id| *id != u32::MAX).collect()
}

/// Checks how the parts describe themselves, and that the first two work, each on its own share.
fn check_parts(t: &Test, parent: ur_device_handle_t, parts: &[Device], kinds: &[Kind]) {
    assert!(parts.iter().map(|part| units(part.0)).sum::<u32>() <= units(parent));
    let most: u32 = query(parent, UR_DEVICE_INFO_PARTITION_MAX_SUB_DEVICES).value();
    assert!((1..=most as usize).contains(&parts.len()), "{} parts of at most {most}", parts.len());
    for part in parts {
        query(part, UR_DEVICE_INFO_PARENT_DEVICE).is(parent);
        query(part, UR_DEVICE_INFO_PLATFORM).is(t.platform);
        let made_by = query(part, UR_DEVICE_INFO_PARTITION_TYPE).list::<ur_device_partition_property_t>();
        assert!(
            made_by.first().is_some_and(|first| kinds.iter().any(|kind| first.r#type == *kind)),
            "{made_by:?}"
        );
        part.counts_references();
    }

    let mut taken = BTreeSet::new();
    for part in parts.iter().take(2) {
        let own = t.on(part.0, context_of(&[part.0]));
        own.check_usable(&own.queue());
        let share = multiprocessors(&own);
        assert!(share.len() <= units(part.0) as usize, "{} compute units ran on {share:?}", units(part.0));
        assert!(taken.is_disjoint(&share), "siblings ran on {taken:?} and {share:?}");
        taken.extend(share);
        if COOPERATIVE.is_in(&own) {
            check_promise(&own, 256, 4, 0);
        }
    }
    // libsycl does not allow this on OpenCL.
    if t.backend != UR_BACKEND_OPENCL {
        let in_parents = t.on(parts[0].0, context_of(&[parent]));
        in_parents.check_usable(&in_parents.queue());
    }
}

fn largest_equal_parts(t: &Test) -> (Vec<u32>, Vec<Device>) {
    let sizes = (1..=(units(t.device) / 2).max(1)).rev();
    first_that_works(t, UR_DEVICE_PARTITION_EQUALLY, sizes.map(|size| vec![size]))
}

fn equally(t: &Test) {
    let (all, kind) = (units(t.device), UR_DEVICE_PARTITION_EQUALLY);
    let (size, parts) = largest_equal_parts(t);
    assert_eq!(parts.len() as u32, all / size[0]);
    assert!(parts.iter().all(|part| units(part.0) == size[0]), "a size was rounded");
    check_parts(t, t.device, &parts, &[kind]);
    for impossible in [0, all + 1] {
        assert!(split(t.device, kind, &[impossible]).is_err(), "parts of {impossible} were made");
    }
}

fn a_part_serves_several_threads(t: &Test) {
    let parts = largest_equal_parts(t).1;
    let own = t.on(parts[0].0, context_of(&[parts[0].0]));
    at_once(4, |thread| {
        let (queue, from, to) = (own.queue_with(OUT_OF_ORDER), own.zeros::<u32>(64), own.zeros::<u32>(64));
        let mix = own.mix(&from, &to, 1, 64);
        for round in (0..50).map(|round| 100 * thread as u32 + round) {
            let filled = queue.submit(fill(&from, &[round], from.bytes()), &[]);
            let copied = queue.submit(copy(&to, &from, to.bytes()), &[&filled]);
            queue.submit(&mix, &[&copied]);
            queue.finish();
            assert_eq!(queue.read(&from), [round * 3 + 1; 64]);
        }
    });
}

fn by_counts(t: &Test) {
    let (all, kind) = (units(t.device), UR_DEVICE_PARTITION_BY_COUNTS);
    let unequal = (1..=all / 3).rev().map(|third| vec![third, 2 * third]);
    let equal = (1..=all / 2).map(|size| vec![size; 2]);
    let (sizes, parts) = first_that_works(t, kind, unequal.chain(equal).chain([vec![all]]));
    assert_eq!(parts.iter().map(|part| units(part.0)).collect::<Vec<_>>(), sizes);
    check_parts(t, t.device, &parts, &[kind]);
    for impossible in [[all, 1], [u32::MAX, 2]] {
        let status = split(t.device, kind, &impossible).err().expect("more was given than there is");
        let codes = [INVALID_DEVICE_PARTITION_COUNT, DEVICE_PARTITION_FAILED, INVALID_VALUE];
        assert!(codes.iter().any(|code| status == *code), "{impossible:?} got {status:?}");
    }
}

fn by_affinity_domain(t: &Test) {
    let (domains, kind) =
        (t.info::<u32>(UR_DEVICE_INFO_PARTITION_AFFINITY_DOMAIN), UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN);
    assert_ne!(domains, 0);
    for domain in (0..6).map(|bit| 1 << bit).filter(|domain| domains & domain != 0) {
        let parts = split(t.device, kind, &[domain]).expect("a listed domain");
        // A deprecated variable lets slices be made this way.
        check_parts(t, t.device, &parts, &[kind, UR_DEVICE_PARTITION_BY_CSLICE]);
    }
}

fn by_compute_slice(t: &Test) {
    let kind = UR_DEVICE_PARTITION_BY_CSLICE;
    let parent = splittable(t.device, kind).unwrap();
    let slices = split(parent.0, kind, &[0]).expect("a listed kind");
    for slice in &slices {
        assert_eq!(units(slice.0), units(parent.0) / slices.len() as u32);
        query(slice, UR_DEVICE_INFO_MAX_COMPUTE_QUEUE_INDICES).is(1_u32);
    }
    check_parts(t, parent.0, &slices, &[kind]);
}

fn refuses_bad_arguments(t: &Test) {
    let count = slot();
    let partition = call!(urDevicePartition { hDevice: t.device, pNumDevicesRet: &count });
    partition.fails(INVALID_NULL_POINTER);
    refuses!(
        partition,
        INVALID_NULL_POINTER,
        pProperties = &call!(ur_device_partition_properties_t { PropCount: 1 })
    );
    refuses!(partition, INVALID_ENUMERATION, pProperties = &request(&[property(Raw::new(99), 1)]));
    if t.info::<ur_device_handle_t>(UR_DEVICE_INFO_PARENT_DEVICE).is_null() {
        assert!(query(t.device, UR_DEVICE_INFO_PARTITION_TYPE).list::<u8>().is_empty());
    }
}
