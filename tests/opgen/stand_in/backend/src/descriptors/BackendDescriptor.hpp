#pragma once

#include "BackendEnumStringUtils.hpp"
#include "HipdnnException.hpp"
#include "hipdnn_backend.h"

#include <memory>
#include <type_traits>

namespace hipdnn_backend
{
class IGraphOperation;
}

struct IBackendDescriptor
{
    using Name = hipdnnBackendAttributeName_t;
    using Tag = hipdnnBackendAttributeType_t;

    virtual ~IBackendDescriptor() = default;
    virtual void setAttribute(Name, Tag, int64_t, const void*) = 0;
    virtual void getAttribute(Name, Tag, int64_t, int64_t*, void*) const = 0;
    virtual void finalize() = 0;
    virtual bool isFinalized() const = 0;
    virtual hipdnnBackendDescriptorType_t getType() const = 0;
    virtual const hipdnn_backend::IGraphOperation* operation() const = 0;
};

/// What a C handle points to.
struct HipdnnBackendDescriptor final : IBackendDescriptor
{
    std::shared_ptr<IBackendDescriptor> target;

    explicit HipdnnBackendDescriptor(std::shared_ptr<IBackendDescriptor> descriptor)
        : target(std::move(descriptor))
    {
    }

    template <typename T>
    std::shared_ptr<T> asDescriptor() const
    {
        THROW_IF_TRUE(getType() != T::getStaticType(), HIPDNN_STATUS_BAD_PARAM, "wrong kind");
        return std::static_pointer_cast<T>(target);
    }

    void setAttribute(Name name, Tag tag, int64_t count, const void* values) override
    {
        target->setAttribute(name, tag, count, values);
    }
    void getAttribute(Name name, Tag tag, int64_t wanted, int64_t* count, void* out) const override
    {
        target->getAttribute(name, tag, wanted, count, out);
    }
    void finalize() override { target->finalize(); }
    bool isFinalized() const override { return target->isFinalized(); }
    hipdnnBackendDescriptorType_t getType() const override { return target->getType(); }
    const hipdnn_backend::IGraphOperation* operation() const override { return target->operation(); }
};

namespace hipdnn_backend
{

template <typename Self>
class HipdnnBackendDescriptorImpl : public IBackendDescriptor
{
public:
    void finalize() override { _isFinalized = true; }
    bool isFinalized() const override { return _isFinalized; }
    hipdnnBackendDescriptorType_t getType() const override { return Self::getStaticType(); }
    virtual std::string toString() const { return hipdnnGetBackendDescriptorTypeName(getType()); }

    const IGraphOperation* operation() const override
    {
        using Result = std::conditional_t<std::is_base_of_v<IGraphOperation, Self>, Self, void>;
        return pick(static_cast<const Result*>(this));
    }

private:
    static const IGraphOperation* pick(const IGraphOperation* self) { return self; }
    static const IGraphOperation* pick(const void*) { return nullptr; }

    bool _isFinalized = false;
};

} // namespace hipdnn_backend
