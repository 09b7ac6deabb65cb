/* Prints the daemon's spectra and alarms. It needs only edge_messages.h, libzmq and msgpack-c.
 *
 *     sudo apt install libzmq3-dev libmsgpack-dev pkg-config
 *     cc subscriber.c -o subscriber $(pkg-config --cflags --libs libzmq msgpack)
 *     ./subscriber [ENDPOINT [SERVER.key CLIENT.key_secret]]
 *
 * From msgpack-c 6 on, pkg-config knows it as msgpack-c.
 */
#include "edge_messages.h"

static int is_true(msgpack_object value) { return value.type == MSGPACK_OBJECT_BOOLEAN && value.via.boolean; }

static int is_float(msgpack_object value) {
    return value.type == MSGPACK_OBJECT_FLOAT64 || value.type == MSGPACK_OBJECT_FLOAT32;
}

/* msgpack's strings do not end in a zero byte. */
static void print_text(const char *before, msgpack_object value) {
    fputs(before, stdout);
    if (value.type == MSGPACK_OBJECT_STR) fwrite(value.via.str.ptr, 1, value.via.str.size, stdout);
}

static void print_texts(const char *before, msgpack_object list) {
    fputs(before, stdout);
    for (uint32_t i = 0; list.type == MSGPACK_OBJECT_ARRAY && i < list.via.array.size; i++)
        print_text(" ", list.via.array.ptr[i]);
}

static void print_histogram(msgpack_object message) {
    const char *kind = get(message, "flux").type == MSGPACK_OBJECT_MAP ? "flux" : "spatial";
    msgpack_object spectrum = get(message, kind), dv50_um = get(spectrum, "dv50_um");
    /* Never act on a spectrum that is not valid. */
    if (!is_true(get(message, "valid")) || !is_float(dv50_um)) {
        print_texts("not valid:", get(message, "reasons"));
        return;
    }
    printf("%s Dv50 %.1f um", kind, dv50_um.via.f64);
    print_text(", ", get(spectrum, "size_class"));
}

static void print_message(const char *topic, size_t topic_size, msgpack_object message) {
    print_text("", get(message, "pipeline"));
    print_text(" (", get(message, "origin"));
    printf(") %.*s %llu: ", (int)topic_size, topic, (unsigned long long)get(message, "seq").via.u64);
    if (is_text(topic, topic_size, "histogram")) {
        print_histogram(message);
    } else if (is_text(topic, topic_size, "alarm")) {
        print_text("alarm ", get(message, "alarm"));
        print_text(is_true(get(message, "active")) ? " raised: " : " cleared: ", get(message, "text"));
    } else {
        /* It lists every active alarm, so an alarm message that was missed does no harm. */
        print_text("", get(message, "state"));
        print_texts(", alarms:", get(message, "alarms"));
    }
    putchar('\n');
}

int main(int argc, char **argv) {
    if (argc == 3 || argc > 4) fail("usage", "subscriber [ENDPOINT [SERVER.key CLIENT.key_secret]]");
    const char *endpoint = argc > 1 ? argv[1] : "tcp://127.0.0.1:5556";
    const char *topics[] = {"histogram", "alarm", "status"};
    void *socket = zmq_socket(zmq_ctx_new(), ZMQ_SUB);

    set_number(socket, ZMQ_RCVTIMEO, SILENCE_MS);
    for (size_t i = 0; i < sizeof topics / sizeof *topics; i++)
        zmq_setsockopt(socket, ZMQ_SUBSCRIBE, topics[i], strlen(topics[i]));
    connect_to_daemon(socket, endpoint, argc == 4 ? argv[2] : NULL, argc == 4 ? argv[3] : NULL);

    zmq_msg_t topic, body;
    msgpack_unpacked message;
    zmq_msg_init(&topic);
    zmq_msg_init(&body);
    msgpack_unpacked_init(&message);
    for (;; fflush(stdout)) {
        if (!receive_message(socket, 0, &topic, &body)) {
            if (errno == EAGAIN) puts("no word from the daemon");
            else if (errno != EINTR) fail(endpoint, zmq_strerror(errno));
            continue;
        }
        print_message(zmq_msg_data(&topic), zmq_msg_size(&topic), unpack_map(&body, &message));
    }
}
