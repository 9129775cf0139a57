//! The process that loads the adapters and runs the cases.

use std::ffi::CStr;
use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};
use std::{panic, process, thread};

use anyhow::{Context as _, Result, anyhow};
use ferrule_abi::*;

use crate::api::{
    Call, Device, Settings, Skip, Test, adapters, backends, context_of, description, explain_errors_with,
    open_loader, ordinal_of, platforms, query, selected_devices, take_calls, text_in, urLoaderInit,
    urLoaderTearDown,
};
use crate::progress::SOCKET;
use crate::protocol::{self, DeviceName, Outcome, Reply, Request};
use crate::{cases, values};

const CASE_THREAD: &str = "case";

struct Ending {
    outcome: Outcome,
    message: String,
    /// A thread stopped before its end, and keeps all that it held.
    stopped: bool,
    /// That was a thread which the case started, so others may still be running.
    left_threads: bool,
}

/// Runs each case on a thread of its own. A thread that fails or skips stays where it is for good: unwinding
/// would free memory that the device may still be writing to.
struct Threads {
    ended: Sender<Ending>,
    endings: Receiver<Ending>,
}

impl Threads {
    fn new() -> Self {
        let (ended, endings) = mpsc::channel();
        let failed = ended.clone();
        panic::set_hook(Box::new(move |panic| {
            let place = panic.location().map(ToString::to_string).unwrap_or_default();
            let (outcome, message) = match panic.payload().downcast_ref() {
                Some(&Skip(why)) => (Outcome::Skipped, why.into()),
                None => {
                    (Outcome::Failed, format!("{}\nat {place}", panic.payload_as_str().unwrap_or("a panic")))
                }
            };
            if thread::current().name() == Some("main") {
                eprintln!("{message}");
                process::exit(1);
            }
            let left_threads = thread::current().name() != Some(CASE_THREAD);
            let _ = failed.send(Ending { outcome, message, stopped: true, left_threads });
            loop {
                thread::park();
            }
        }));
        Self { ended, endings }
    }

    /// `case` gives the reason if it skipped itself.
    fn run(&self, case: impl FnOnce() -> Option<String> + Send + 'static) -> Result<Ending> {
        let ended = self.ended.clone();
        let thread = thread::Builder::new().name(CASE_THREAD.into()).spawn(move || {
            let (outcome, message) =
                case().map_or((Outcome::Passed, String::new()), |why| (Outcome::Skipped, why));
            let _ = ended.send(Ending { outcome, message, stopped: false, left_threads: false });
        })?;
        let ending = self.endings.recv()?;
        if !ending.stopped {
            thread.join().map_err(|_| anyhow!("a case's thread panicked"))?;
        }
        Ok(ending)
    }
}

/// A selected device. Its [`Test`] is made by the first case, so that a failure there is that case's.
struct Subject {
    device: Device,
    test: OnceLock<Test>,
}

impl Subject {
    fn test(&self, settings: Settings) -> &Test {
        let device = self.device.0;
        explain_errors_with(
            query(
                query(device, UR_DEVICE_INFO_PLATFORM).value::<ur_platform_handle_t>(),
                UR_PLATFORM_INFO_ADAPTER,
            )
            .value(),
        );
        self.test.get_or_init(|| Test::new(device, context_of(&[device]), settings))
    }
}

pub fn serve(settings: Settings, calls_only: bool) -> Result<()> {
    // SAFETY: it only sets the signal that ends this process when the supervisor ends.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
    let mut requests = BufReader::new(UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?));
    let replies = requests.get_ref().try_clone()?;
    let replies = SOCKET.get_or_init(|| replies);
    let threads = Threads::new();

    open_loader().map_err(|error| anyhow!("cannot open the loader: {error}"))?;
    urLoaderInit::default().ok();
    let adapters = adapters();
    let devices: Vec<_> =
        adapters.iter().flat_map(|adapter| platforms(adapter.0)).flat_map(selected_devices).collect();
    let names = devices.iter().enumerate().map(|(index, device)| name_of(*device, index)).collect();
    protocol::send(replies, &Reply::Ready { devices: names, absent: absent_backends() })?;

    let subject = |device| Arc::new(Subject { device: Device::retained(device), test: OnceLock::new() });
    let subjects: Vec<_> = devices.into_iter().map(subject).collect();
    let mut all_ended = true;
    while let Some(request) = protocol::receive::<Request>(&mut requests)? {
        let case = cases::all().find(|case| case.name() == request.case).context("no such case")?;
        let subject = subjects.get(request.device).context("no such device")?;
        let [for_case, for_check] = [(); 2].map(|()| Arc::clone(subject));

        values::begin_case(calls_only);
        let ending = threads.run(move || case.run(for_case.test(settings)))?;
        let calls = take_calls().map(|(name, status)| (name.into(), format!("{status:?}"))).collect();
        all_ended &= !ending.stopped;
        let mut spent = case.is_last() || ending.left_threads || subject.test.get().is_none();
        if ending.outcome == Outcome::Failed && !spent {
            // A fault may have cost us the device, and the cases that follow are not to blame for that.
            let check = threads.run(move || {
                for_check.test(settings).zeros::<u32>(1);
                None
            })?;
            spent = check.stopped;
        }
        protocol::send(
            replies,
            &Reply::Done { outcome: ending.outcome, message: ending.message, calls, spent },
        )?;
    }

    if !all_ended {
        // SAFETY: it ends the process, without the exit handlers that a stopped thread could hold up.
        unsafe { libc::_exit(0) };
    }
    drop((subjects, adapters));
    urLoaderTearDown {}.ok();
    Ok(())
}

fn name_of(device: ur_device_handle_t, index: usize) -> DeviceName {
    let selector = ordinal_of(device).map(|ordinal| text_in(&description(ordinal).selector));
    DeviceName {
        selector: selector.unwrap_or_else(|| format!("device {index}")),
        name: query(device, UR_DEVICE_INFO_NAME).text(),
    }
}

fn absent_backends() -> Vec<String> {
    // SAFETY: the loader's strings last until it is torn down.
    let text = |text| unsafe { CStr::from_ptr(text) }.to_string_lossy();
    let absent = backends().into_iter().filter(|backend| backend.state != FERRULE_BACKEND_STATE_READY);
    absent.map(|backend| format!("{}: {}", text(backend.pName), text(backend.pReason))).collect()
}
