// What the models share. In all of them memory is sequentially consistent, and a statement or an
// atomic block is one access to it, with the private work that follows.

// Scratch variables are hidden, to keep them out of the state. pan cannot undo a step that reads
// one, so they are read only inside a d_step.

// `name` is a hidden variable, so that a failure prints it in place of the condition.
#define CHECK(name, condition) name = (condition); assert(name)

#define BIT(n) (1 << (n))
#define HAS(set, n) (((set) >> (n)) & 1)
#define MIN(a, b) ((a) < (b) -> (a) : (b))
#define MAX(a, b) ((a) > (b) -> (a) : (b))

// A case that the model is there for. The runner fails unless some search prints it.
#define REACHED(text) printf(text)

// Never changes, so a search with this claim follows every run, and tries each CHECK in it.
bool searching = true;
ltl safety { [] searching }
