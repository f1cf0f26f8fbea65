/* What a kernel's PTX says about how it may be launched, with its calls followed. */
#pragma once

#include "ptx/module.h"
#include <kiln/type.h>

typedef struct cluster_rules {
    uint32_t max_blocks;       /* the third of the kernel's __launch_bounds__, or 0 */
    bool is_needed;            /* the kernel or its launch must give a cluster's size */
    bool grid_counts_clusters; /* under __block_size__, the driver takes a grid of clusters and not of blocks */
    bool are_inferred;         /* from the driver's attributes of a foreign cubin, which do not tell everything */
} cluster_rules;

/* When a kernel runs `griddepcontrol.wait`. One that does may start early. */
typedef enum grid_wait {
    WAITS_NEVER,
    WAITS_LATER,
    WAITS_AT_ONCE /* before it uses any memory, or lets the next kernel start */
} grid_wait;

typedef struct kernel_facts {
    /* Bits 0 to 2 are x, y and z. A set bit is certain: nothing that the kernel can reach tells those threads or
     * blocks apart, and no atomic hands out its work. Zero claims nothing. */
    uint32_t unread_thread_axes, unread_block_axes;
    uint32_t awaits_previous;   /* a `grid_wait` */
    const char *dynamic_shared; /* the source's name of an `extern __shared__` array that it uses, or "" */
    kiln_dim required_block;    /* zero where the kernel states none */
    kiln_dim required_cluster;
    cluster_rules cluster_rules;
} kernel_facts;

kiln_status facts_find(kernel_facts *facts, arena *arena, const ptx_module *module, const ptx_function *kernel);

cluster_rules facts_cluster_rules(const ptx_function *kernel);

/* Whether any kernel in the text might have some. It is far quicker than parsing. */
bool facts_may_have_cluster_rules(bytes ptx);
