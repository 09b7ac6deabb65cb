/* The least that a sprayer controller does: it obeys `targets` messages and reports its valves.
 *
 *     cc controller.c -o controller $(pkg-config --cflags --libs libzmq msgpack)
 *     ./controller PIPELINE [--publish ENDPOINT] [--control ENDPOINT] [--speed M_S] [--obey ORIGIN]
 *                  [--server-key FILE --key FILE]
 *
 * It prints what a real one would switch. Put your hardware in `switch_valve` and `wheel_speed_m_s`. A process
 * can hang or be killed with a valve open, so the driver board must close every valve when `switch_valve` has
 * not been called for a few milliseconds. One thread does it all, and never waits for an answer.
 */
#define _GNU_SOURCE
#include <getopt.h>
#include <math.h>
#include <signal.h>
#include <time.h>

#include "edge_messages.h"

#define MS INT64_C(1000000)
enum { MAX_NOZZLES = 256, MAX_WINDOWS = 4096, RUN_ID_BYTES = 64 };
/* A tick is 3 mm at 3 m/s. */
enum { TICK_MS = 1, REPORT_PERIOD_MS = 50, ANSWER_TIMEOUT_MS = 250, MAX_CLOCK_AGE_MS = 10000 };
/* Two ordinary crystals drift apart by less than one part in this many. */
enum { DRIFT_DIVISOR = 5000 };

static const char *pipeline;
static int obeys_replay, obeys_simulated;
static double given_speed_m_s = NAN;
static volatile sig_atomic_t is_stopping;

/* The daemon's clock less ours, in one of its runs. The error is half of the round trip. */
static struct {
    char run_id[RUN_ID_BYTES];
    int64_t offset_ns, error_ns, measured_ns;
} daemon_clock;

/* The latest plan, on the daemon's clock. */
static struct {
    char run_id[RUN_ID_BYTES];
    uint32_t nozzles, count;
    struct {
        int64_t nozzle, open_ns, close_ns;
    } windows[MAX_WINDOWS];
} plan;

static unsigned char is_open[MAX_NOZZLES];
static int is_report_due;

static int64_t monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

/* Called for every nozzle at every tick. */
static void switch_valve(int nozzle, int open, int64_t now_ns) {
    if (open != is_open[nozzle]) printf("%.4f nozzle %d %s\n", now_ns / 1e9, nozzle, open ? "open" : "closed");
}

/* Negative in reverse, and NAN while it is unknown. */
static double wheel_speed_m_s(void) { return given_speed_m_s; }

static int equals(msgpack_object value, const char *text) {
    return value.type == MSGPACK_OBJECT_STR && is_text(value.via.str.ptr, value.via.str.size, text);
}

static int64_t whole_number(msgpack_object value) {
    if (value.type != MSGPACK_OBJECT_POSITIVE_INTEGER) fail("the daemon", "a number is missing");
    return value.via.i64;
}

static msgpack_object item(msgpack_object list, uint32_t i) {
    if (list.type != MSGPACK_OBJECT_ARRAY || i >= list.via.array.size) fail("targets", "a column is too short");
    return list.via.array.ptr[i];
}

static void copy_run_id(char *to, msgpack_object message) {
    msgpack_object id = get(message, "run_id");
    if (id.type != MSGPACK_OBJECT_STR) fail("the daemon", "its run_id is missing");
    snprintf(to, RUN_ID_BYTES, "%.*s", (int)id.via.str.size, id.via.str.ptr);
}

/* Each plan replaces the one before, whole. */
static void take_plan(msgpack_object message) {
    static int has_warned;
    if (!equals(get(message, "pipeline"), pipeline)) return;
    msgpack_object origin = get(message, "origin"), nozzle = get(message, "nozzle");
    int64_t nozzles = whole_number(get(message, "nozzles")), expires_ns = whole_number(get(message, "t_expires_ns"));
    if (nozzles > MAX_NOZZLES || nozzle.type != MSGPACK_OBJECT_ARRAY || nozzle.via.array.size > MAX_WINDOWS)
        fail("targets", "the plan does not fit");
    plan.nozzles = nozzles;
    plan.count = 0;
    copy_run_id(plan.run_id, message);
    if (!(equals(origin, "live") || (obeys_replay && equals(origin, "replay")) ||
          (obeys_simulated && equals(origin, "simulated")))) {
        if (!has_warned) fputs("ignoring plans whose origin is not live; see --obey\n", stderr);
        has_warned = 1;
        return;
    }
    for (uint32_t i = 0; i < nozzle.via.array.size; i++, plan.count++) {
        int64_t close_ns = whole_number(item(get(message, "t_close_ns"), i));
        plan.windows[i].nozzle = whole_number(item(nozzle, i));
        plan.windows[i].open_ns = whole_number(item(get(message, "t_open_ns"), i));
        plan.windows[i].close_ns = close_ns < expires_ns ? close_ns : expires_ns;
        if (plan.windows[i].nozzle >= nozzles) fail("targets", "there is no such nozzle");
    }
}

static int64_t clock_error_ns(int64_t now_ns) {
    return daemon_clock.error_ns + (now_ns - daemon_clock.measured_ns) / DRIFT_DIVISOR;
}

static int is_clock_stale(int64_t now_ns) { return now_ns - daemon_clock.measured_ns > MAX_CLOCK_AGE_MS * MS; }

/* Every answer gives the clock. The reading that can be least wrong by now is kept. */
static void take_answer(msgpack_object answer, int64_t sent_ns, int64_t now_ns) {
    msgpack_object error = get(answer, "error");
    if (error.type == MSGPACK_OBJECT_STR) {
        fprintf(stderr, "error: %.*s\n", (int)error.via.str.size, error.via.str.ptr);
        exit(1);
    }
    int64_t error_ns = (now_ns - sent_ns + 1) / 2;
    int is_same_run = equals(get(answer, "run_id"), daemon_clock.run_id);
    if (is_same_run && error_ns > clock_error_ns(now_ns) && now_ns - daemon_clock.measured_ns < 1000 * MS) return;
    copy_run_id(daemon_clock.run_id, answer);
    daemon_clock.offset_ns = whole_number(get(answer, "t_ns")) - now_ns + error_ns;
    daemon_clock.error_ns = error_ns;
    daemon_clock.measured_ns = now_ns;
}

/* A valve is open only inside a window, which the clock's uncertainty shortens at both ends. */
static void switch_valves(int64_t now_ns) {
    unsigned char wanted[MAX_NOZZLES] = {0};
    int64_t daemon_ns = now_ns + daemon_clock.offset_ns, error_ns = clock_error_ns(now_ns);
    int is_timed = !strcmp(plan.run_id, daemon_clock.run_id) && !is_clock_stale(now_ns);
    for (uint32_t i = 0; is_timed && i < plan.count; i++)
        if (plan.windows[i].open_ns <= daemon_ns - error_ns && daemon_ns + error_ns < plan.windows[i].close_ns)
            wanted[plan.windows[i].nozzle] = 1;
    for (int nozzle = 0; nozzle < MAX_NOZZLES; nozzle++) {
        switch_valve(nozzle, wanted[nozzle], now_ns);
        is_report_due |= wanted[nozzle] != is_open[nozzle];
        is_open[nozzle] = wanted[nozzle];
    }
    fflush(stdout);
}

static void close_valves(void) {
    plan.count = 0;
    switch_valves(monotonic_ns());
}

static void pack_text(msgpack_packer *packer, const char *text) {
    msgpack_pack_str(packer, strlen(text));
    msgpack_pack_str_body(packer, text, strlen(text));
}

static void send_report(void *control) {
    double speed_m_s = wheel_speed_m_s();
    msgpack_sbuffer buffer;
    msgpack_packer packer;
    msgpack_sbuffer_init(&buffer);
    msgpack_packer_init(&packer, &buffer, msgpack_sbuffer_write);
    msgpack_pack_map(&packer, 2 + (plan.nozzles > 0) + !isnan(speed_m_s));
    pack_text(&packer, "v");
    msgpack_pack_int(&packer, 1);
    pack_text(&packer, "pipeline");
    pack_text(&packer, pipeline);
    if (plan.nozzles) {
        pack_text(&packer, "valves");
        msgpack_pack_array(&packer, plan.nozzles);
        for (uint32_t i = 0; i < plan.nozzles; i++) is_open[i] ? msgpack_pack_true(&packer) : msgpack_pack_false(&packer);
    }
    if (!isnan(speed_m_s)) {
        pack_text(&packer, "speed_m_s");
        msgpack_pack_double(&packer, speed_m_s);
    }
    /* With no daemon connected this fails, and then times out like any unanswered report. */
    zmq_send(control, buffer.data, buffer.size, ZMQ_DONTWAIT);
    msgpack_sbuffer_destroy(&buffer);
    is_report_due = 0;
}

static void run(void *plans, void *control) {
    zmq_pollitem_t sockets[] = {{plans, 0, ZMQ_POLLIN, 0}, {control, 0, ZMQ_POLLIN, 0}};
    zmq_msg_t topic, body;
    msgpack_unpacked message;
    zmq_msg_init(&topic);
    zmq_msg_init(&body);
    msgpack_unpacked_init(&message);
    int64_t sent_ns = 0;
    int is_waiting = 0, is_lost = 0;
    while (!is_stopping) {
        if (zmq_poll(sockets, 2, TICK_MS) < 0 && errno != EINTR) fail("zmq_poll", zmq_strerror(errno));
        if (zmq_msg_recv(&body, control, ZMQ_DONTWAIT) >= 0) {
            take_answer(unpack_map(&body, &message), sent_ns, monotonic_ns());
            is_waiting = is_lost = 0;
        }
        /* After a stall, only the newest of the waiting plans may switch a valve. */
        while (receive_message(plans, ZMQ_DONTWAIT, &topic, &body)) take_plan(unpack_map(&body, &message));
        int64_t now_ns = monotonic_ns();
        switch_valves(now_ns);
        if (is_waiting && now_ns - sent_ns > ANSWER_TIMEOUT_MS * MS) {
            if (!is_lost) fputs("the daemon did not answer\n", stderr);
            is_waiting = 0, is_lost = 1;
        }
        if (!is_waiting && (is_report_due || now_ns - sent_ns > REPORT_PERIOD_MS * MS)) {
            is_waiting = 1, sent_ns = now_ns;
            send_report(control);
        }
    }
}

static void stop(int number) { is_stopping = number; }

int main(int argc, char **argv) {
    const char *publish = "tcp://127.0.0.1:5556", *control_endpoint = "tcp://127.0.0.1:5557";
    const char *server_key = NULL, *key = NULL, *usage = "controller PIPELINE [OPTIONS]; controller.c lists them";
    const struct option options[] = {{"publish", 1, 0, 'p'},    {"control", 1, 0, 'c'}, {"speed", 1, 0, 's'},
                                     {"server-key", 1, 0, 'S'}, {"key", 1, 0, 'k'},     {"obey", 1, 0, 'o'}, {0}};
    char *rest = "";
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 'p') publish = optarg;
        else if (option == 'c') control_endpoint = optarg;
        else if (option == 's') given_speed_m_s = strtod(optarg, &rest);
        else if (option == 'S') server_key = optarg;
        else if (option == 'k') key = optarg;
        else if (option == 'o' && !strcmp(optarg, "replay")) obeys_replay = 1;
        else if (option == 'o' && !strcmp(optarg, "simulated")) obeys_simulated = 1;
        else fail("usage", usage);
    }
    if (optind != argc - 1 || !server_key != !key || *rest) fail("usage", usage);
    pipeline = argv[optind];

    void *context = zmq_ctx_new(), *plans = zmq_socket(context, ZMQ_SUB), *control = zmq_socket(context, ZMQ_REQ);
    zmq_setsockopt(plans, ZMQ_SUBSCRIBE, "targets", strlen("targets"));
    /* A report that timed out neither blocks the next nor is delivered late to a restarted daemon. */
    set_number(control, ZMQ_REQ_RELAXED, 1);
    set_number(control, ZMQ_REQ_CORRELATE, 1);
    set_number(control, ZMQ_IMMEDIATE, 1);
    set_number(control, ZMQ_LINGER, ANSWER_TIMEOUT_MS);
    set_number(plans, ZMQ_LINGER, 0);
    connect_to_daemon(plans, publish, server_key, key);
    connect_to_daemon(control, control_endpoint, server_key, key);

    /* `fail` exits, so this covers every error. */
    atexit(close_valves);
    const int signals[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGPIPE};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) signal(signals[i], stop);
    run(plans, control);
    close_valves();
    send_report(control);
    zmq_close(plans);
    zmq_close(control);
    zmq_ctx_term(context);
}
