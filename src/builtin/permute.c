#include "base/descriptor.h"
#include "builtin/mover.h"
#include "contract/list.h"
#include <kiln/builtin.h>

/* Only what makes the lists safe to read. The contract checks their values. */
static kiln_status check_shape(const kiln_permute_desc *job)
{
    if (job->rank < 0 || job->rank > LIST_MAX_ITEMS)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "permute: rank is %d, and an array has 0 to %d axes", job->rank,
                    LIST_MAX_ITEMS);
    if (job->rank > 0 && !job->shape)
        return FAIL(KILN_ERROR_INVALID_ARGUMENT, "permute: shape is NULL. Give one, such as KILN_SHAPE(2, 3, 4)");
    return KILN_OK;
}

kiln_status kiln_permute_with(kiln_context *context, kiln_stream stream, const kiln_permute_desc *desc)
{
    GIVEN(context);
    GIVEN(desc);
    kiln_permute_desc job;
    TRY(DESCRIPTOR_READ(&job, desc));
    kiln_template *tpl;
    TRY(builtin_get_mover(&tpl, context, "permute", job.type, job.element_size));
    TRY(check_shape(&job));
    static const int64_t no_axes[1];
    size_t rank = (size_t)job.rank;
    const kiln_arg args[] = {
        KILN_ARG(job.result),
        KILN_ARG(job.values),
        KILN_INTEGERS(rank ? job.shape : no_axes, rank),
        KILN_INTEGERS(job.axes, rank),
        KILN_INTEGERS(job.value_strides, rank),
        KILN_INTEGERS(job.result_strides, rank),
    };
    return kiln_template_run(tpl, stream, args, COUNT(args));
}

kiln_status kiln_permute(kiln_context *context, kiln_stream stream, kiln_type type, void *result, const void *values,
                         int rank, const int64_t *shape, const int64_t *axes)
{
    return kiln_permute_with(context, stream,
                             KILN_PERMUTE_DESC(.type = type, .result = result, .values = values, .rank = rank,
                                               .shape = shape, .axes = axes));
}
