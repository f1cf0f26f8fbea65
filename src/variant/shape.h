/* The contract's shapes against the caller's: sizes from shapes, and layouts from sizes. */
#pragma once

#include "variant/call.h"

typedef struct extents {
    bool is_known;
    int rank;
    int64_t at[KILN_MAX_RANK];
} extents;

/* What is learnt of one operand while a call is bound. */
typedef struct clue {
    extents extents;       /* an array's, as the caller gave them; or the axes of the group that a scalar names */
    bool is_matched;       /* an array's axes are paired with the contract's */
    const symbol *origin;  /* the array whose shape gave a scalar, or NULL */
    const kiln_view *view; /* where the array came as one */
    int64_t strides[KILN_MAX_RANK]; /* a view's, for each of `extents`, in the contract's elements */
} clue;

/* Gives the scope each size that follows from the arrays in `clues`, which has an entry for each operand. Shapes that
 * disagree are left for layout_compare to refuse. */
void shapes_infer(scope *scope, clue *clues);

/* Works out an array's layout. An extent or span that needs a size which the scope lacks is -1. `clues` may be NULL,
 * and a group is then one axis. */
kiln_status layout_of(layout *layout, scope *scope, const clue *clues, const symbol *array, const shape *shape);

/* Holds an array's extents to its layout, and gives the layout those that it lacks. */
kiln_status layout_compare(layout *layout, scope *scope, const clue *clues, const symbol *array);

/* Gives a clue that has its extents the view's strides. `element_size` is the bytes of what those extents count. */
kiln_status strides_take(clue *clue, const kiln_view *view, int64_t element_size, const contract *contract,
                         const symbol *array);

/* Refuses a view that the layout would misread. `is_exact` says that it has the layout's very shape and strides. */
kiln_status strides_compare(bool *is_exact, const layout *layout, const clue *clue, const contract *contract,
                            const symbol *array);

/* Says that an array has not the contract's number of axes. */
kiln_status fail_on_rank(const contract *contract, const symbol *array, const extents *given);
