// Takes a kubeconfig. It calls on libcurl, simdjson and yaml-cpp, and connects to nothing.
#include <iostream>
#include <string>

#include <reconq/informer.hpp>
#include <reconq/kube/client.hpp>
#include <reconq/kube/object.hpp>
#include <reconq/kube/source.hpp>

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (argc != 2) return 2;
  namespace kube = reconq::kube;
  const kube::Client client({.kubeconfig = argv[1]});
  const reconq::Informer<std::string, kube::Object> pods(kube::make_source(client, {"v1", "pods"}));
  const kube::Object pod = kube::Object::parse(R"({"metadata":{"name":"web"}})");
  std::cout << client.default_namespace() << ' ' << pod.name() << '\n';
}
