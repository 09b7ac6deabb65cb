/* A stand-in for the kernel's GPIO character device (uAPI v2), loaded with LD_PRELOAD under the real libgpiod.
 *
 * Any character device passes for a chip of 16 lines, named P0 to P15. Each write appends the monotonic time
 * and the pins' electrical levels to the file $GPIO_CHIP_LOG. Writes fail once that file has been deleted.
 * As on chips that keep their outputs, releasing the lines changes no pin.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/gpio.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

enum { LINES = 16 };

static struct gpio_v2_line_request held;
/* A bit for each line of the request. */
static __u64 active_low, values;

static int refuse(int cause) {
    errno = cause;
    return -1;
}

static int set_values(int log, __u64 bits, __u64 mask) {
    if (access(getenv("GPIO_CHIP_LOG"), F_OK)) return refuse(ENODEV);
    values = (values & ~mask) | (bits & mask);
    unsigned long long levels = 0;
    for (__u32 i = 0; i < held.num_lines; i++) levels |= ((values ^ active_low) >> i & 1) << held.offsets[i];
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    dprintf(log, "%ld.%09ld %llu\n", (long)now.tv_sec, now.tv_nsec, levels);
    return 0;
}

static int request_lines(struct gpio_v2_line_request *request) {
    __u64 initial = 0;
    active_low = 0;
    for (__u32 i = 0; i < request->num_lines; i++) {
        __u64 flags = request->config.flags, line = 1ULL << i;
        /* The first attribute of its kind that names a line holds. */
        for (int n = request->config.num_attrs - 1; n >= 0; n--) {
            struct gpio_v2_line_config_attribute *each = &request->config.attrs[n];
            if (!(each->mask & line)) continue;
            if (each->attr.id == GPIO_V2_LINE_ATTR_ID_FLAGS) flags = each->attr.flags;
            if (each->attr.id == GPIO_V2_LINE_ATTR_ID_OUTPUT_VALUES)
                initial = (initial & ~line) | (each->attr.values & line);
        }
        if (request->offsets[i] >= LINES || !(flags & GPIO_V2_LINE_FLAG_OUTPUT)) return refuse(EINVAL);
        if (flags & GPIO_V2_LINE_FLAG_ACTIVE_LOW) active_low |= line;
    }
    /* Like a real request, the lock lasts until the last copy of the descriptor is closed. */
    request->fd = open(getenv("GPIO_CHIP_LOG"), O_WRONLY | O_APPEND | O_CLOEXEC);
    if (flock(request->fd, LOCK_EX | LOCK_NB)) return refuse(EBUSY);
    held = *request;
    return set_values(request->fd, initial, ~0ULL);
}

int ioctl(int descriptor, unsigned long command, ...) {
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    switch ((__u32)command) {
    case GPIO_GET_CHIPINFO_IOCTL:
        *(struct gpiochip_info *)argument = (struct gpiochip_info){"gpiochip0", "stand-in", LINES};
        return 0;
    case GPIO_V2_GET_LINEINFO_IOCTL: {
        struct gpio_v2_line_info *info = argument;
        snprintf(info->name, sizeof info->name, "P%u", info->offset);
        return info->offset < LINES ? 0 : refuse(EINVAL);
    }
    case GPIO_V2_GET_LINE_IOCTL:
        return request_lines(argument);
    case GPIO_V2_LINE_SET_VALUES_IOCTL: {
        struct gpio_v2_line_values *given = argument;
        return set_values(descriptor, given->bits, given->mask);
    }
    }
    int (*real)(int, unsigned long, ...) = dlsym(RTLD_NEXT, "ioctl");
    return real(descriptor, command, argument);
}

/* libgpiod asks sysfs whether a device is a GPIO chip. */
char *realpath(const char *path, char *resolved) {
    if (!resolved && !strncmp(path, "/sys/dev/char/", 14) && strstr(path, "/subsystem")) return strdup("/sys/bus/gpio");
    char *(*real)(const char *, char *) = dlsym(RTLD_NEXT, "realpath");
    return real(path, resolved);
}
