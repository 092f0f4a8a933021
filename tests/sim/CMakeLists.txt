add_library(memstrat_sim OBJECT managed.c memory.c queue.c runtime.c streams.c vector_add_launch.c
            work.c)
target_include_directories(memstrat_sim PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(memstrat_sim PUBLIC memstrat_gpu memstrat_vector_add Threads::Threads)

add_executable(memstrat-sim main.c)
target_link_libraries(memstrat-sim PRIVATE memstrat_api memstrat_sim)
