/* What a kernel's PTX says about how it may be launched, with its calls followed. */
#pragma once

#include "ptx/module.h"
#include <kiln/type.h>

typedef struct kernel_facts {
    /* Bits 0 to 2 are x, y and z. A set bit is certain: nothing that the kernel can reach tells those threads or
     * blocks apart, and no atomic hands out its work. Zero claims nothing. */
    uint32_t unread_thread_axes, unread_block_axes;
    uint32_t awaits_previous;   /* it has a `griddepcontrol.wait`, so it may start early */
    const char *dynamic_shared; /* the source's name of an `extern __shared__` array that it uses, or "" */
    kiln_dim required_block;    /* zero where the kernel states none */
    kiln_dim required_cluster;
} kernel_facts;

kiln_status facts_find(kernel_facts *facts, arena *arena, const ptx_module *module, const ptx_function *kernel);
