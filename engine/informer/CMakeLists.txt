target_sources(reconq PRIVATE
  backlog.cpp core.cpp feed.cpp key_table.cpp memory_source.cpp shared_store.cpp subscriber.cpp
  table.cpp user_code.cpp wait.cpp writer_lock.cpp)
