#include "ptx/facts.h"

#include "ptx/reach.h"
#include "ptx/symbol.h"

/* What a kernel does, as far as its launch is concerned. The first six are axes that it can tell apart. */
enum {
    THREAD_X = 1 << 0,
    THREADS = 7 << 0,
    BLOCK_X = 1 << 3,
    BLOCKS = 7 << 3,
    HAS_EFFECT = 1 << 6,
    ASKS_SHARED_SIZE = 1 << 7,
    TALLIES = 1 << 8, /* with an atomic whose result it ignores */
    AWAITS_PREVIOUS = 1 << 9,
};

typedef struct evidence {
    const char *name;
    unsigned means;
} evidence;

/* Special registers, by how their names begin. A ".x" ending moves the bit to that axis. */
static const evidence indices[] = {
    {"%tid", THREAD_X},
    {"%ctaid", BLOCK_X},
    {"%clusterid", BLOCK_X},
    {"%cluster_ctaid", BLOCK_X},
};
static const evidence registers[] = {
    {"%laneid", THREADS},
    {"%lanemask", THREADS},
    {"%warpid", THREADS},
    {"%smid", BLOCKS},
    {"%cluster_ctarank", BLOCKS},
    {"%clock", THREADS | BLOCKS},
    {"%globaltimer", THREADS | BLOCKS},
    {"%dynamic_smem_size", ASKS_SHARED_SIZE},
    {"%total_smem_size", ASKS_SHARED_SIZE},
};

/* Instructions that let threads differ without reading an index. A matrix instruction gives each lane its own part.
 * Shuffles and votes count only for x, since threads that differ in an unread y or z hold the same values. */
static const evidence opcodes[] = {
    {"red", TALLIES | HAS_EFFECT},
    {"atom", TALLIES | HAS_EFFECT},
    {"sured", THREADS | BLOCKS},
    {"multimem", THREADS | BLOCKS},
    {"nanosleep", THREADS | BLOCKS},
    {"clusterlaunchcontrol", BLOCKS},
    {"getctarank", BLOCKS},
    {"elect", THREADS},
    {"mbarrier", THREADS},
    {"mma", THREADS},
    {"wmma", THREADS | HAS_EFFECT},
    {"wgmma", THREADS},
    {"tcgen05", THREADS},
    {"ldmatrix", THREADS},
    {"stmatrix", THREADS},
    {"movmatrix", THREADS},
    {"shfl", THREAD_X},
    {"vote", THREAD_X},
    {"match", THREAD_X},
    {"redux", THREAD_X},
    {"activemask", THREAD_X},
    {"sust", HAS_EFFECT},
    {"cp", HAS_EFFECT},
};

typedef struct survey {
    unsigned does;
    const ptx_variable *dynamic_shared;
    uint32_t *mentions; /* of each register of the function in hand */
} survey;

static bool begins(bytes text, const char *start)
{
    return text.size >= strlen(start) && string_starts(text.data, start);
}

static unsigned special_register_means(bytes name)
{
    for (size_t i = 0; i < COUNT(indices); i++) {
        if (!begins(name, indices[i].name))
            continue;
        char axis = name.data[name.size - 1];
        return axis >= 'x' && axis <= 'z' ? indices[i].means << (axis - 'x') : indices[i].means * 7;
    }
    for (size_t i = 0; i < COUNT(registers); i++)
        if (begins(name, registers[i].name))
            return registers[i].means;
    return 0;
}

static unsigned instruction_means(const ptx_instruction *instruction)
{
    if (ptx_has_modifier(instruction, "reduce"))
        return THREADS | BLOCKS;
    if (begins(instruction->opcode, "bar") && ptx_has_modifier(instruction, "red"))
        return THREADS;
    if (bytes_is(instruction->opcode, "griddepcontrol"))
        return ptx_has_modifier(instruction, "wait") ? AWAITS_PREVIOUS : 0;
    if (bytes_is(instruction->opcode, "st"))
        return ptx_has_modifier(instruction, "param") || ptx_has_modifier(instruction, "local") ? 0 : HAS_EFFECT;
    for (size_t i = 0; i < COUNT(opcodes); i++)
        if (bytes_is(instruction->opcode, opcodes[i].name))
            return opcodes[i].means;
    return 0;
}

static void survey_operands(survey *found, const ptx_operand *operands, size_t count)
{
    for (const ptx_operand *operand = operands; operand < operands + count; operand++) {
        if (operand->kind == PTX_NAME)
            found->does |= special_register_means(operand->text);
        else if (operand->kind == PTX_REGISTER)
            found->mentions[operand->number]++;
        else if (operand->kind >= PTX_ADDRESS)
            survey_operands(found, operand->items, operand->count);
        else if (operand->kind == PTX_VARIABLE && operand->variable->space == PTX_SHARED &&
                 operand->variable->size == 0 && !found->dynamic_shared)
            found->dynamic_shared = operand->variable;
    }
}

static bool may_hand_out_work(const survey *found, const ptx_instruction *instruction)
{
    const ptx_operand *result = instruction->operands;
    return bytes_is(instruction->opcode, "atom") && instruction->operand_count > 0 && result->kind != PTX_SINK &&
           (result->kind != PTX_REGISTER || found->mentions[result->number] > 1);
}

static kiln_status survey_function(survey *found, const ptx_function *function)
{
    ARENA(scratch);
    NEED(found->mentions = NEW(&scratch, uint32_t, function->register_count));
    /* Code that is elsewhere may do anything, and malloc gives each thread memory of its own. */
    if (!function->defined && !string_is(function->name, "__assertfail") && !string_is(function->name, "vprintf"))
        found->does |= THREADS | BLOCKS;
    for (size_t i = 0; i < function->instructions.count; i++) {
        const ptx_instruction *instruction = &function->instructions.items[i];
        found->does |= instruction_means(instruction);
        survey_operands(found, instruction->operands, instruction->operand_count);
    }
    for (size_t i = 0; i < function->instructions.count; i++)
        if (may_hand_out_work(found, &function->instructions.items[i]))
            found->does |= THREADS | BLOCKS;
    return KILN_OK;
}

/* For a kernel that waits somewhere. Before a wait at once there is only arithmetic, and no branch leads past it. */
static grid_wait find_wait(const ptx_function *kernel)
{
    static const char *const arithmetic[] = {"mov",  "cvta", "cvt", "add",  "sub",   "neg",  "mul", "mad", "div",
                                             "rem",  "min",  "max", "shl",  "shr",   "and",  "or",  "xor", "not",
                                             "setp", "selp", "clz", "brev", "bfind", "popc", "fma"};
    size_t furthest = 0;
    for (size_t i = 0; i < kernel->instructions.count; i++) {
        const ptx_instruction *instruction = &kernel->instructions.items[i];
        if (instruction_means(instruction) == AWAITS_PREVIOUS)
            return !instruction->guard && furthest <= i ? WAITS_AT_ONCE : WAITS_LATER;
        bool is_harmless = bytes_is(instruction->opcode, "ld") && ptx_has_modifier(instruction, "param");
        for (size_t k = 0; k < COUNT(arithmetic); k++)
            is_harmless |= bytes_is(instruction->opcode, arithmetic[k]);
        if (bytes_is(instruction->opcode, "bra") && instruction->operand_count == 1 &&
            instruction->operands[0].kind == PTX_LABEL)
            furthest = MAX(furthest, instruction->operands[0].label->instruction);
        else if (!is_harmless)
            break;
    }
    return WAITS_LATER;
}

static kiln_dim dim_of(const uint32_t axes[3])
{
    return (kiln_dim){axes[0], axes[1], axes[2]};
}

cluster_rules facts_cluster_rules(const ptx_function *kernel)
{
    return (cluster_rules){kernel->max_cluster_blocks, kernel->explicit_cluster, kernel->blocks_are_clusters};
}

bool facts_may_have_cluster_rules(bytes ptx)
{
    return bytes_hold(ptx, "cluster") && (bytes_hold(ptx, ".maxclusterrank") || bytes_hold(ptx, ".explicitcluster") ||
                                          bytes_hold(ptx, ".blocksareclusters"));
}

kiln_status facts_find(kernel_facts *facts, arena *arena, const ptx_module *module, const ptx_function *kernel)
{
    ARENA(scratch);
    ptx_functions reached;
    TRY(ptx_list_reached(&reached, &scratch, module, kernel));
    survey found = {0};
    for (size_t i = 0; i < reached.count; i++)
        TRY(survey_function(&found, reached.items[i]));
    /* An atomic whose result is ignored may be there to count threads. So it counts as a use of the x axes, or of every
     * axis if the kernel reads no index at all. */
    if (found.does & TALLIES)
        found.does |= found.does & (THREADS | BLOCKS) ? THREAD_X | BLOCK_X : THREADS | BLOCKS;

    /* A kernel with no effect is launched only to be timed, so any shape is fine. */
    unsigned unread = found.does & HAS_EFFECT ? ~found.does : 0;
    *facts = (kernel_facts){.unread_thread_axes = unread & THREADS,
                            .unread_block_axes = (unread & BLOCKS) / BLOCK_X,
                            .awaits_previous = found.does & AWAITS_PREVIOUS ? find_wait(kernel) : WAITS_NEVER,
                            .dynamic_shared = "",
                            .required_block = dim_of(kernel->required_threads),
                            .required_cluster = dim_of(kernel->required_cluster),
                            .cluster_rules = facts_cluster_rules(kernel)};
    if (found.dynamic_shared && !(found.does & ASKS_SHARED_SIZE)) {
        bytes name = symbol_own_name(found.dynamic_shared->name);
        NEED(facts->dynamic_shared = arena_copy(arena, name.data, name.size));
    }
    return KILN_OK;
}
