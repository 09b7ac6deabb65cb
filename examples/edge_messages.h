/* What the C examples share: connecting to the daemon, and reading its msgpack maps. */
#include <errno.h>
#include <msgpack.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

/* A status comes each second, so this long without a message means that the daemon or the link is down. */
enum { SILENCE_MS = 3000, KEY_CHARACTERS = 40 };

static void fail(const char *what, const char *cause) {
    fprintf(stderr, "%s: %s\n", what, cause);
    exit(1);
}

static int is_text(const void *bytes, size_t size, const char *text) {
    return size == strlen(text) && memcmp(bytes, text, size) == 0;
}

/* Always look values up by key, as later releases add keys. One that is missing reads as nil. */
static msgpack_object get(msgpack_object map, const char *key) {
    for (uint32_t i = 0; map.type == MSGPACK_OBJECT_MAP && i < map.via.map.size; i++) {
        msgpack_object_kv entry = map.via.map.ptr[i];
        if (entry.key.type == MSGPACK_OBJECT_STR && is_text(entry.key.via.str.ptr, entry.key.via.str.size, key))
            return entry.val;
    }
    return (msgpack_object){.type = MSGPACK_OBJECT_NIL};
}

/* The map points into `body` and `message`, and lasts until either is used again. */
static msgpack_object unpack_map(zmq_msg_t *body, msgpack_unpacked *message) {
    if (msgpack_unpack_next(message, zmq_msg_data(body), zmq_msg_size(body), NULL) != MSGPACK_UNPACK_SUCCESS)
        fail("the daemon", "this is not a message of edge's");
    msgpack_object version = get(message->data, "v");
    if (version.type != MSGPACK_OBJECT_POSITIVE_INTEGER || version.via.u64 != 1)
        fail("v", "the daemon's messages are not of version 1");
    return message->data;
}

static void set_number(void *socket, int option, int value) {
    if (zmq_setsockopt(socket, option, &value, sizeof value)) fail("zmq_setsockopt", zmq_strerror(errno));
}

/* A certificate has lines such as:    public-key = "forty characters" */
static void set_key(void *socket, int option, const char *path, const char *wanted) {
    char line[256], name[16], key[KEY_CHARACTERS + 1];
    FILE *file = fopen(path, "r");
    if (!file) fail(path, strerror(errno));
    while (fgets(line, sizeof line, file)) {
        if (sscanf(line, " %15[a-z]-key = \"%40[^\"]", name, key) != 2 || strcmp(name, wanted)) continue;
        if (strlen(key) != KEY_CHARACTERS) fail(path, "its key is cut short");
        if (zmq_setsockopt(socket, option, key, sizeof key)) fail(path, zmq_strerror(errno));
        fclose(file);
        return;
    }
    fprintf(stderr, "%s: it holds no %s key\n", path, wanted);
    exit(1);
}

/* Takes a topic and its map. A message arrives whole, so the second frame is there already. */
static int receive_message(void *socket, int flags, zmq_msg_t *topic, zmq_msg_t *body) {
    if (zmq_msg_recv(topic, socket, flags) < 0) return 0;
    if (!zmq_msg_more(topic) || zmq_msg_recv(body, socket, 0) < 0) fail("the daemon", "a message has no body");
    return 1;
}

/* The key files are NULL for a daemon without CURVE. */
static void connect_to_daemon(void *socket, const char *endpoint, const char *server_key, const char *key) {
    /* Without keep-alives, a daemon that lost power is never connected to again. Leave ZeroMQ's own
     * heartbeats off: libzmq aborts when they time out while this program is too busy to read. */
    set_number(socket, ZMQ_TCP_KEEPALIVE, 1);
    set_number(socket, ZMQ_TCP_KEEPALIVE_IDLE, 1);
    set_number(socket, ZMQ_TCP_KEEPALIVE_INTVL, 1);
    set_number(socket, ZMQ_TCP_MAXRT, SILENCE_MS);
    if (server_key) {
        set_key(socket, ZMQ_CURVE_SERVERKEY, server_key, "public");
        set_key(socket, ZMQ_CURVE_PUBLICKEY, key, "public");
        set_key(socket, ZMQ_CURVE_SECRETKEY, key, "secret");
    }
    if (zmq_connect(socket, endpoint)) fail(endpoint, zmq_strerror(errno));
}
