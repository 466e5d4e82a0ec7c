#include "server/rpc/reflection.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>
#include <grpcpp/support/status_code_enum.h>

#include <algorithm>
#include <vector>

#include "headrace/v1/service.grpc.pb.h"

namespace headrace {
namespace {

namespace reflection = grpc::reflection::v1;
using google::protobuf::FileDescriptor;

// `file`, and then all that it imports.
void AddFiles(const FileDescriptor& file, reflection::FileDescriptorResponse& reply) {
  std::vector files = {&file};
  for (size_t next = 0; next < files.size(); ++next) {
    const FileDescriptor& each = *files[next];
    google::protobuf::FileDescriptorProto proto;
    each.CopyTo(&proto);
    reply.add_file_descriptor_proto(proto.SerializeAsString());
    for (int i = 0; i < each.dependency_count(); ++i) {
      if (std::ranges::count(files, each.dependency(i)) == 0) files.push_back(each.dependency(i));
    }
  }
}

}  // namespace

reflection::ServerReflectionResponse Reflect(const reflection::ServerReflectionRequest& request) {
  const auto& pool = *google::protobuf::DescriptorPool::generated_pool();
  reflection::ServerReflectionResponse reply;
  reply.set_valid_host(request.host());
  *reply.mutable_original_request() = request;
  const FileDescriptor* const file =
      request.has_file_by_filename()
          ? pool.FindFileByName(request.file_by_filename())
          : pool.FindFileContainingSymbol(request.file_containing_symbol());

  if (file != nullptr) {
    AddFiles(*file, *reply.mutable_file_descriptor_response());
  } else if (request.has_list_services()) {
    for (const char* name : {v1::Compute::service_full_name(), "grpc.health.v1.Health",
                             "grpc.reflection.v1.ServerReflection"}) {
      reply.mutable_list_services_response()->add_service()->set_name(name);
    }
  } else if (const std::string& type = request.all_extension_numbers_of_type();
             pool.FindMessageTypeByName(type) != nullptr) {
    reply.mutable_all_extension_numbers_response()->set_base_type_name(type);  // None has any.
  } else {
    reply.mutable_error_response()->set_error_code(grpc::StatusCode::NOT_FOUND);
    reply.mutable_error_response()->set_error_message("there is no such file or symbol");
  }
  return reply;
}

}  // namespace headrace
