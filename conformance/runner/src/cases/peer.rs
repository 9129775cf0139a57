//! Several devices in one context. With no other device selected, one device plays both parts.

use ferrule_abi::*;

use super::case::Case;
use super::features::Feature;
use super::helpers::{assert_same, cases};
use crate::api::{
    Call, Test, call, context_of, copy, counting, marker, query, source, urEnqueueUSMMemcpy2D,
    urUsmP2PDisablePeerAccessExp, urUsmP2PEnablePeerAccessExp, urUsmP2PPeerAccessGetInfoExp, write_buffer,
};

pub const CASES: &[Case] = cases![
    buffer_follows_the_work_between_devices,
    usm_is_copied_between_devices,
    usm_of_another_device_is_copied_and_read,
    access_can_be_switched_on_and_off.needs(&PEER_ACCESS),
];

static PEER_ACCESS: Feature = Feature::new(
    "peer access",
    |t| t.says(UR_DEVICE_INFO_USM_P2P_SUPPORT_EXP),
    |t| urUsmP2PEnablePeerAccessExp { commandDevice: t.device, peerDevice: other(t) }.unsupported(),
);

fn other(t: &Test) -> ur_device_handle_t {
    t.siblings().first().copied().unwrap_or(t.device)
}

/// This device and another, in one context.
fn pair(t: &Test) -> [Test; 2] {
    let mut devices = vec![t.device, other(t)];
    devices.dedup();
    let context = context_of(&devices);
    assert_eq!(query(&context, UR_CONTEXT_INFO_DEVICES).list::<ur_device_handle_t>(), devices);
    [t.device, other(t)].map(|device| t.on(device, context.clone()))
}

fn buffer_follows_the_work_between_devices(t: &Test) {
    let [first, second] = pair(t);
    let (queues, buffer) = ([first.queue(), second.queue()], first.buffer(&counting(0, 64)));
    let (mix, mut wanted) = (first.mix(&buffer, &buffer, 1, 64), counting(0, 64));
    let mut last = queues[0].submit(&first.slow_write(&buffer, 7), &[]);
    wanted[0] = 7;
    for turn in 1..6 {
        last = queues[turn % 2].submit(&mix, &[&last]);
        wanted.iter_mut().for_each(|value| *value = *value * 3 + 1);
    }
    // A write to a part must not lose the rest.
    last = queues[0].submit(write_buffer(&buffer, 8, &[5_u32]), &[&last]);
    wanted[2] = 5;
    queues[1].submit(marker(), &[&last]);
    assert_same(&queues[1].read_buffer(&buffer), &wanted, "the buffer");
}

fn usm_is_copied_between_devices(t: &Test) {
    let [first, second] = pair(t);
    let (here, there) = (first.upload(&counting(0, 64)), second.zeros::<u32>(64));
    let (writer, reader) = (first.queue(), second.queue());
    reader.submit(copy(&there, &here, 256), &[&writer.submit(&first.slow_write(&here, 7), &[])]);
    assert_same(&reader.read(&there), &[vec![7], counting(1, 63)].concat(), "the copy");
}

fn usm_of_another_device_is_copied_and_read(t: &Test) {
    let [first, second] = pair(t);
    let (here, there, queue) = (first.zeros::<u32>(8), second.zeros::<u32>(8), first.queue());
    let numbers = counting(1, 8);
    queue.push(copy(&there, source(&numbers), 32));
    let rows = call!(urEnqueueUSMMemcpy2D {
        pDst: &here,
        dstPitch: 8,
        pSrc: &there,
        srcPitch: 16,
        width: 8,
        height: 2
    });
    queue.push(rows);
    queue.push(copy(there.at(6), here.at(0), 8));
    assert_eq!(queue.read(&here), [1, 2, 5, 6, 0, 0, 0, 0]);
    assert_eq!(queue.read(&there), [1, 2, 3, 4, 5, 6, 1, 2]);
}

fn access_can_be_switched_on_and_off(t: &Test) {
    let [first, second] = pair(t);
    let enable =
        urUsmP2PEnablePeerAccessExp { commandDevice: first.device, peerDevice: second.device }.strict();
    let disable =
        urUsmP2PDisablePeerAccessExp { commandDevice: first.device, peerDevice: second.device }.strict();
    if first.device == second.device {
        return;
    }
    let has = |property: ur_exp_peer_info_t| {
        let ask = call!(urUsmP2PPeerAccessGetInfoExp {
            commandDevice: first.device,
            peerDevice: second.device,
            propName: property
        });
        ask.strict().value::<i32>() != 0
    };
    if !has(UR_EXP_PEER_INFO_UR_PEER_ACCESS_SUPPORT) {
        assert!(!has(UR_EXP_PEER_INFO_UR_PEER_ATOMICS_SUPPORT));
        enable.fails_with_words();
        return;
    }
    let there = second.zeros::<u32>(64);
    enable.ok();
    first.queue().run(&first.iota(&there, 1, 64));
    disable.ok();
    assert_eq!(second.read(&there), counting(1, 64));
}
