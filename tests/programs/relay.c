/* Runs a kernel on every visible device at once, waits for them all in one call, and then passes each
 * device's result through the next device. It prints each device that gave the right answer. */

#include "../../examples/c/example.h"

enum { MAX_DEVICES = 32, WORDS = 64 };

static void iota_in_c(void *const *args, const position_t *at) {
    uint32_t *out = args[0], base = *(uint32_t *)args[1];
    for (size_t id = at->global_id[0]; id < at->global_id[0] + at->group_size[0]; id++) out[id] = base + id;
}

int main(void) {
    job_t jobs[MAX_DEVICES];
    ur_event_handle_t events[MAX_DEVICES];
    uint32_t *words[MAX_DEVICES], results[MAX_DEVICES][WORDS], count;
    CHECK(urLoaderInit(0, NULL));
    CHECK(ferruleTopologyGetDeviceCount(&count));
    if (count > MAX_DEVICES) return 2;

    for (uint32_t ordinal = 0; ordinal < count; ordinal++) {
        ur_device_handle_t device;
        CHECK(ferruleTopologyGetDevice(ordinal, &device));
        job_t job = jobs[ordinal] = start_job(device, "_ZTS4Iota", iota_in_c);
        const uint32_t base = 1000 * ordinal;
        words[ordinal] = device_words(job, WORDS);
        CHECK(urKernelSetArgPointer(job.kernel, 0, NULL, words[ordinal]));
        CHECK(urKernelSetArgValue(job.kernel, 1, sizeof base, NULL, &base));
        CHECK(urEnqueueKernelLaunch(job.queue, job.kernel, 1, NULL, &(size_t){WORDS}, NULL, 0, NULL, 0, NULL, NULL));
        CHECK(urEnqueueUSMMemcpy(job.queue, false, results[ordinal], words[ordinal], sizeof *results, 0, NULL,
                                 &events[ordinal]));
    }
    CHECK(urEventWait(count, events));

    for (uint32_t ordinal = 0; ordinal < count; ordinal++) {
        const uint32_t next = (ordinal + 1) % count;
        uint32_t relayed[WORDS];
        ferrule_device_description_t description;
        copy_words(jobs[next], words[next], results[ordinal], WORDS);
        copy_words(jobs[next], relayed, words[next], WORDS);
        for (uint32_t index = 0; index < WORDS; index++)
            if (relayed[index] != 1000 * ordinal + index) return 1;
        CHECK(ferruleTopologyGetDescription(ordinal, &description));
        puts(description.selector);
    }

    for (uint32_t ordinal = 0; ordinal < count; ordinal++) {
        CHECK(urEventRelease(events[ordinal]));
        CHECK(urUSMFree(jobs[ordinal].context, words[ordinal]));
        end_job(jobs[ordinal]);
    }
    CHECK(urLoaderTearDown());
    return 0;
}
