// ActiveSet, from engine/ready/active_set.hpp, for one group of lanes. The model that includes this
// supplies LANES and check_set().

// A bit for each lane, and above those the group's bit in the summary.
#define GROUP LANES
byte present, leaving;
#define MEMBERS (present & ~BIT(GROUP))

// ActiveSet::holds
#define HOLDS(member) (HAS(present, member) && !HAS(leaving, member))

// ActiveSet::enter
inline enter(member) {
  if
  :: HOLDS(member)
  :: else ->
     leaving = leaving & ~BIT(member);
     present = present | BIT(member)
  fi
}

// ActiveSet::announce
inline announce(lane) { enter(lane); enter(GROUP) }

// ActiveSet::leave. It sets `left` to its result.
inline leave(member, is_empty) {
  atomic { leaving = leaving | BIT(member); left = false };
  left = is_empty;
  atomic {
    if
    :: HAS(leaving, member)
    :: else -> left = false; REACHED("an announcement calls off a withdrawal\n")
    fi;
    leaving = leaving & ~BIT(member);
    present = present & ~(left << (member));
    check_set()
  }
}

// ActiveSet::withdraw
inline withdraw(lane, is_empty) {
  leave(lane, is_empty);
  if
  :: left && MEMBERS == 0 -> leave(GROUP, MEMBERS == 0)
  :: else
  fi
}

// The loads of ActiveSet::for_each. They put the lanes to visit in `rest`.
inline load_members() {
  if
  :: HAS(present, GROUP) -> rest = MEMBERS
  :: else
  fi
}
