// Memory as on x86. A plain store waits in its thread's buffer, and reaches memory at any later
// time, in order. A load reads memory, so a thread must not load what it may have in its buffer.
// The model that includes this defines WORDS and BUFFERS. The first processes have the buffers.

byte memory[WORDS];
chan buffers[BUFFERS] = [8] of { byte, byte };
hidden byte buffer_is_large_enough;

inline store(address, value) {
  d_step { CHECK(buffer_is_large_enough, len(buffers[_pid]) < 8); buffers[_pid] ! address, value }
}

// seam::full_fence waits for this, and so does a locked instruction, such as a CAS.
#define DRAINED (len(buffers[_pid]) == 0)

// The body of a process that stands for the processors.
inline drain_buffers() {
  byte thread, address, value;

  do
  :: atomic {
       if
       :: len(buffers[0]) != 0 -> thread = 0
       :: len(buffers[1]) != 0 -> thread = 1
       :: len(buffers[BUFFERS - 1]) != 0 -> thread = BUFFERS - 1
       fi;
       buffers[thread] ? address, value;
       memory[address] = value;
       thread = 0; address = 0; value = 0
     }
  od
}
